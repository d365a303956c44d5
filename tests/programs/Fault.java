import java.nio.ByteBuffer;
import java.util.ArrayList;

/** Fails in the way that its first argument names. The second is a size in kB. */
public class Fault {
    public static void main(String[] args) throws Exception {
        var kept = new ArrayList<Object>();
        int size = Integer.parseInt(args[1]) * 1000;
        while (true) {
            switch (args[0]) {
                case "load" -> kept.add(new byte[size]);
                case "hold" -> {
                    if (kept.size() < 300) {
                        kept.add(new byte[size]);
                    } else {
                        Thread.sleep(1000);
                    }
                }
                case "buffers" -> {
                    kept.add(ByteBuffer.allocateDirect(size / 10));
                    Thread.sleep(100);
                }
                default -> connect();
            }
        }
    }

    static void connect() {
        try (var socket = new java.net.Socket("127.0.0.1", 1)) {
            System.out.println(socket);
        } catch (java.io.IOException error) {
            throw new IllegalStateException("no database", error);
        }
    }
}
