#include "tools/preload/filter.h"

#include "tools/preload/modules.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>

static uint32_t own_architecture(void)
{
    return __ehdr_start.e_machine |
           (__ehdr_start.e_ident[EI_CLASS] == ELFCLASS64 ? __AUDIT_ARCH_64BIT : 0) |
           (__ehdr_start.e_ident[EI_DATA] == ELFDATA2LSB ? __AUDIT_ARCH_LE : 0);
}

bool filter_allows(const struct sock_fprog *filter, const Call *call)
{
    struct seccomp_data data = {call->number, own_architecture()};
    memcpy(data.args, call->arguments, sizeof data.args);
    uint32_t value = 0;
    for (size_t at = 0; filter->filter && at < filter->len; at++) {
        const struct sock_filter step = filter->filter[at];
        switch (step.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            if (step.k > sizeof data - sizeof value)
                return false;
            memcpy(&value, (const char *)&data + step.k, sizeof value);
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            value &= step.k;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k < filter->len ? step.k : filter->len;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            at += value == step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            at += value > step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            at += value >= step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            at += value & step.k ? step.jt : step.jf;
            break;
        case BPF_RET | BPF_K:
            return (step.k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW ||
                   (step.k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_LOG;
        default:
            return false;
        }
    }
    return false;
}
