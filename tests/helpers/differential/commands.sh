#!/bin/sh
# The commands that scripts use besides the system's. They are for the root that sandbox.sh makes.
[ -d /differential ] || exit

# Usage: start CC GCOV FLAGS
start() {
    export CC="$1" GCOV="$2" FLAGS="$3"
    mkdir /top/src /top/stash
    cp /programs/errands.c /top/src/main.c
    cp /programs/multiples.c /top/src/lib.c
    ln -s tree /top/alias
    build
    cd /
    # As in a container, the build is in the lower layer.
    if [ "$FILESYSTEM" = overlay ]; then
        umount /top && mount -t overlay -o lowerdir=/lower,upperdir=/upper,workdir=/work top /top || exit
    fi
}

finish() {
    find /tmp -name 'report.*' -exec cat {} +
    echo finished
}

# Usage: compile OBJECT...
# shellcheck disable=SC2086
compile() {
    for object; do
        $CC $FLAGS -c "../src/${object#*/}.c" -o "$object.o" || return
        echo "stamp$(od -An -tx4 -j8 -N4 "$object.gcno")"
    done
    $CC $FLAGS main.o obj/lib.o -o prog && $CC $FLAGS -static main.o obj/lib.o -o static
}

build() {
    mkdir -p /top/tree/obj /top/tree/keep && cd /top/tree && compile main obj/lib
}

# Plays each line of its input as a step, from the directory HERE.
steps() {
    if [ "$HERE" = /top/copy ]; then
        export GCOV_PREFIX=/top/copy GCOV_PREFIX_STRIP=2
    fi
    while read -r step; do
        printf '$ %s\n' "$step"
        cd "$HERE" && eval "$step" </dev/null
        status=$?
        echo "status $status"
    done
    return "${status:-0}"
}

# Usage: outside HERE <STEPS
outside() {
    (HERE=$1 steps)
}

# Usage: under HERE DIR [OPTION...] <STEPS
under() (
    export HERE="$1"
    shift
    cd "$HERE" || exit
    if [ "$SIDE" = plain ]; then set --; else set -- gcdafs run "$@" --; fi
    "$@" sh -c '. /differential/commands.sh; steps'
    echo "the command's status $?"
)

# Runs a command only on the side without gcdafs, or only on the other.
if_plain() {
    [ "$SIDE" != plain ] || "$@"
}

if_gcdafs() {
    [ "$SIDE" = plain ] || "$@"
}

as_nobody() {
    setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
}

# Prints each file as a line of hexadecimal words, which the comparison decodes.
show() {
    for file; do
        echo "$file holds$(od -An -v -tx4 -w4096 "$file")"
    done
}

# Prints all that is compared about the files below a directory.
look() {
    find "$1" -name .gcdafs -prune -o -type f \( -name '*.gcda' -o -name '*.old' \) \
        -printf '%p %M %U:%G, %n links, %s bytes\n' -o -printf '%p %M %U:%G %l\n'
    # shellcheck disable=SC2046
    show $(find "$1" -name .gcdafs -prune -o -type f \( -name '*.gcda' -o -name '*.old' \) -print)
}

# Usage: labels PREDICTION
labels() {
    if_plain echo "labels: $1"
    if_gcdafs echo "labels: $(gcdafs which /top/tree count_multiples |
        awk '$1 + 0 { print $2 "=" $1 }' | sort | xargs)"
}

# Removes every file of counts but the two that the program in the tree writes, and the baseline.
remove_copies() {
    rm -rf /top/copy /top/stash/* /top/tree/cov* /top/baseline/cov* /top/tree/keep/* /top/tree/merged
    find /top/tree \( -name '*.old' -o -name '*.tar' -o -name '*.gcda' -type l \) -delete
}

# Gives OBJECT.gcda the stamp of its notes.
restamp() {
    dd if="$1.gcno" of="$1.gcda" bs=4 skip=2 seek=2 count=1 conv=notrunc status=none
}
