/** Makes garbage all the time, and keeps as many of its newest megabytes as its argument says. */
public class Service {
    public static void main(String[] args) throws InterruptedException {
        var kept = new java.util.ArrayDeque<byte[]>();
        while (true) {
            kept.add(new byte[100_000]);
            if (kept.size() > 10 * Integer.parseInt(args[0])) {
                kept.remove();
            }
            Thread.sleep(40);
        }
    }
}
