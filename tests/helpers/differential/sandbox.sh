#!/bin/sh
# Usage: sandbox.sh SCRATCH GCDAFS SCRIPT plain|gcdafs, as process 1 of new namespaces.
# Plays SCRIPT in a root of its own, where both sides have the same paths. All that it shares with
# the machine is read-only, so no step can do harm.
set -eu
[ $$ = 1 ]
here=$(dirname "$0")
scratch=$1
root=$scratch/root
umask 022

share() {
    mkdir "$root$2"
    mount --bind -o ro "$1" "$root$2"
}

mkdir "$root"
mount -t tmpfs -o mode=755 root "$root"
for name in /usr /etc /bin /sbin /lib /lib64; do
    if [ -L $name ]; then
        cp -P $name "$root"
    elif [ -d $name ]; then
        share $name $name
    fi
done
share "$here" /differential
share "$here/../../programs" /programs
share "$(dirname "$2")" /gcdafs
cp "$3" "$root/script"

cd "$root"
mkdir dev proc top old lower upper work
mkdir -m 1777 tmp dev/shm
cp -a /dev/null /dev/zero /dev/urandom dev
ln -s /proc/self/fd dev/fd
mount -t proc proc proc

filesystem=$(sed -n 's/^# filesystem: //p' script)
case $filesystem in
native) mkdir "$scratch/top" && mount --bind "$scratch/top" top ;;
ext4) mkfs.ext4 -q "$scratch/image" 64M >/dev/null && mount -o loop "$scratch/image" top ;;
overlay) mount --bind lower top ;;
*) mount -t "$filesystem" top top ;;
esac
chmod 755 top

# Letting go of the old root also lets go of other tests' mounts.
pivot_root . old
umount -l /old
exec env -i PATH=/gcdafs:/usr/bin:/usr/sbin:/bin:/sbin SIDE="$4" FILESYSTEM="$filesystem" \
    ASAN_OPTIONS=log_path=/tmp/report:handle_abort=1 G_DEBUG=fatal-criticals G_SLICE=always-malloc \
    UBSAN_OPTIONS=log_path=/tmp/report:halt_on_error=1:abort_on_error=1 \
    sh -c '. /differential/commands.sh; . /script; finish' 2>&1
