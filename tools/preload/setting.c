#include "tools/preload/preload.h"

#include "tools/preload/environment.h"
#include "tools/preload/modules.h"
#include "tools/preload/post.h"
#include "tools/preload/process.h"

Setting the_setting;

// Programs change their environment, and overwrite it with a process title.
static const char *keep_text(const char *text, size_t most)
{
    const size_t length = text ? strlen(text) : 0;
    char *copy = text ? system_keep((length < most ? length : most) + 1) : NULL;
    return copy ? memcpy(copy, text, length < most ? length : most) : NULL;
}

static uint64_t take_number(const char **at)
{
    uint64_t number = 0;
    for (; **at && **at != ':'; ++*at)
        number = number << 4 | (uint64_t)(**at <= '9' ? **at - '0' : **at - 'a' + 10);
    *at += **at == ':';
    return number;
}

void setting_adopt(const char *variable)
{
    Setting *own = &the_setting;
    own->variable = NULL;
    const char *copy = keep_text(variable, 2 * PATH_MAX);
    if (!copy || strchrnul(copy, ':') != copy + FLAG_COUNT || !copy[FLAG_COUNT])
        return;
    for (int flag = 0; flag < FLAG_COUNT; flag++)
        own->flags[flag] = copy[flag] == FLAG_LETTERS[flag];
    const char *at = copy + FLAG_COUNT + 1;
    own->session = take_number(&at);
    own->home_length = (size_t)take_number(&at);
    own->last_process = (pid_t)take_number(&at);
    own->spool = at;
    at = strchrnul(at, ':');
    own->spool_length = (size_t)(at - own->spool);
    own->directory = at + (*at == ':');
    own->directory_length = strlen(own->directory);
    if (*own->directory == '/' && own->directory_length < PATH_MAX &&
        own->home_length <= own->directory_length && own->spool_length <= SPOOL_PATH_MAX)
        own->variable = copy;
}

void setting_start(void)
{
    Setting *own = &the_setting;
    if (own->started || !environ) // a sanitizer starts before libc
        return;
    own->started = true;
    setting_adopt(environment_find(environ, SPOOL_VARIABLE));
    if (!own->variable)
        return;
    system_confined |= own->flags[FLAG_CONFINED];
    own->library = symbols_own_path();
    own->label = keep_text(environment_find(environ, LABEL_VARIABLE), SPOOL_TEXT_MAX - 1);
    if (modules_program_is_go())
        environment_mark_unwatched();
    else
        environment_hide_additions();
}

static void start(void)
{
    if (!setting()->variable)
        return;
    the_setting.command = keep_text(program_invocation_short_name, NAME_MAX);
    if (modules_program_is_go())
        post_write_all();
    process_start();
}

// As a constructor. It is the first thing in the writable segment, which so starts a page.
__attribute__((section(".init_array"), aligned(4096),
               used)) static void (*constructor)(void) = start;

// This holds even if ASAN_OPTIONS is replaced where no hook sees it.
HOOK(const char *, __asan_default_options, (void))
{
    return ASAN_OPTION;
}
