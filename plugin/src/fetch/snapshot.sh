#!/bin/sh
# Writes the recording in the folder $1 as it is at one moment: for each file a line "SIZE NAME" and that many
# bytes, and at last the line "end". If $2 is "recent", the closed kernel files are left out.
set -u

fail() {
    echo "$1" >&2
    exit 1
}

extent=${2-all}
closed() {
    echo events-*.log usage-*.log
    [ "$extent" = recent ] || echo kernel-*.log
}
if_there() { if [ -e "$1" ]; then echo "$1"; else echo /dev/null; fi; }

# Sends standard input up to its present size, since the collector may be appending to it.
send() {
    size=$(stat -L -c %s /proc/self/fd/0) && echo "$size $1" && head -c "$size" || exit 1
}

cd "$1" || exit 1
[ -r . ] || fail "the collector's user may not read $1"
# On a user's own claim the recording is in a folder named after its monitor.
if [ ! -e usage.log ] && [ ! -e events.log ]; then
    set -- */events.log
    [ -e "$1" ] || fail "there is no recording that the collector's user can read"
    [ $# -eq 1 ] || fail "there are several recordings; add one to the source: $(for one; do printf '/%s ' "${one%/*}"; done)"
    cd "./${1%/*}" || exit 1
fi

# A held file stays readable when it is renamed. If no file was closed meanwhile, these follow the closed ones.
attempts=0
until
    names=$(closed)
    command exec 3<"$(if_there events.log)" 4<"$(if_there usage.log)" 5<"$(if_there checkpoint.json)" \
        6<"$(if_there kernel.log)" && [ "$names" = "$(closed)" ]
do
    attempts=$((attempts + 1))
    [ "$attempts" -lt 20 ] || fail "the files cannot be opened"
done

previous=
for name in $names; do
    if [ -e "$name" ]; then
        # shellcheck disable=SC2094 # send only prints the name.
        send "$name" <"$name" || exit 1
        previous=$name
    elif [ "${previous%%-*}" = "${name%%-*}" ]; then
        # The oldest file may go at any time, but one after a file that was sent would leave a hole.
        fail "$name was dropped while the recording was being read; try again, or raise output.maxFiles"
    fi
done
send events.log <&3
send usage.log <&4
send kernel.log <&6
send checkpoint.json <&5
echo end
