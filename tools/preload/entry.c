#include "tools/preload/entry.h"

#include "tools/preload/exec.h"
#include "tools/preload/post.h"
#include "tools/preload/preload.h"

HOOK(uint64_t, gcdafs_library_leave, (void))
{
    if (!setting()->variable)
        return 0;
    post_write_all();
    post_forget_spool();
    the_setting.variable = NULL;
    return the_setting.session;
}

HOOK(int, gcdafs_library_execute,
     (const char *library, const char *variable, char *const *arguments))
{
    setting_start();
    setting_adopt(variable);
    the_setting.library = library;
    return exec_program(arguments[0], true, arguments, environ);
}
