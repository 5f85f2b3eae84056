// Usage: like_go FILE COMMAND... Runs the command, and then copies the file to its output. As a Go
// program does, it bears Go's note and makes its system calls itself.
#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>

__attribute__((used, section(".note.go.buildid"), aligned(4))) static const struct {
    Elf64_Nhdr header;
    char name[4], id[4];
} note = {{4, 4, 4}, "Go", "none"};

static long call(long number, long a, long b, long c, long d)
{
    register long fourth __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth)
                     : "rcx", "r11", "memory");
    return number;
}

int main(int argc, char **argv)
{
    static char bytes[1 << 16];
    char **first_environment = argv + argc + 1;
    if (argc > 2 && call(SYS_fork, 0, 0, 0, 0) == 0)
        return (int)call(SYS_execve, (long)argv[2], (long)(argv + 2), (long)first_environment, 0);
    call(SYS_wait4, -1, 0, 0, 0);
    const long fd = call(SYS_open, (long)argv[1], O_RDONLY, 0, 0);
    const long size = call(SYS_read, fd, (long)bytes, sizeof bytes, 0);
    return size <= 0 || call(SYS_write, 1, (long)bytes, size, 0) != size;
}
