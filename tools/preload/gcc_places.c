#include "tools/preload/gcc_places.h"

#include "tools/preload/gcc_counters.h"
#include "tools/preload/packet.h"
#include "tools/preload/preload.h"
#include "tools/preload/versions.h"

typedef struct {
    Module *module;
    pid_t pid;
    uintptr_t first_object;
    Places places;
} Walk;

// Looking at each object's name would cost more than all the rest. So a module has a name of its
// own in the spool's table, which tells that this was done since its directories last changed.
typedef struct {
    uint64_t key;   // stands for its objects and their places; 0 if they have to be looked at
    uint32_t state; // of their directories; 0 if that cannot be relied on
} Outline;

static Walk walk_of(Module *module, pid_t pid)
{
    return (Walk){module, pid, gcc_root(module)->first_object};
}

// A path in .labels names the label, and a record has only one.
static bool note_label(Walk *walk, const GccObject *object, const Aim *aim)
{
    static char label[NAME_MAX + 1] LARGE;
    if (object->address == walk->first_object) {
        walk->places.label = aim->label ? label : NULL;
        if (aim->label)
            stpcpy(label, aim->label);
    }
    return aim->label && walk->places.label ? strcmp(aim->label, label) == 0
                                            : aim->label == walk->places.label;
}

// Gives the path that the runtime would open, or NULL.
static const char *find_aim(Walk *walk, const GccObject *object, Aim *aim)
{
    const char *path = gcc_path(walk->module, object, walk->pid);
    return has_extension(path, ".gcda") && names_find(path, aim) && note_label(walk, object, aim)
               ? path
               : NULL;
}

static Outline outline_of(Walk *walk, const SpoolHeader *spool)
{
    uint64_t key = 0;
    uint64_t state = (uint64_t)spool->aliases_made + 1;
    const char *directory = NULL;
    size_t directory_length = 0;
    for (GccObject object = {.next = walk->first_object}; object.next;) {
        size_t length = 0;
        const char *path = gcc_read_object(walk->module, object.next, &object)
                               ? memory_text(walk->module, object.path, &length)
                               : NULL;
        if (!path || object.stamp == GCC_FIXED_STAMP)
            return (Outline){0};
        size_t start = length;
        while (start > 0 && path[start - 1] != '/' && path[start - 1] != '%' &&
               path[start - 1] != '}')
            start--;
        if (start > 0 && path[start - 1] != '/') // The name may differ from process to process.
            return (Outline){0};
        if (!directory || start != directory_length || memcmp(path, directory, start) != 0) {
            Aim aim;
            if (!find_aim(walk, &object, &aim))
                return (Outline){0};
            key = spool_mix(key, spool_name_key(aim.place, aim.place_length));
            state = state ? names_mix_directory_state(state) : 0;
            directory = path;
            directory_length = start;
        }
        key = spool_mix(key, gcc_object_key(&object, spool_name_key(path + start, length - start)));
    }
    return (Outline){key | 1, state ? (uint32_t)(state >> 32) | 1 : 0};
}

static bool make_file(Walk *walk, const GccObject *object, Aim *aim)
{
    const char *path = find_aim(walk, object, aim);
    return path &&
           (object->address != walk->first_object || !versions_file_is_in_doubt(path, aim)) &&
           names_make(aim, false);
}

// `is_lasting` tells whether the result holds until a directory changes.
static bool pack_each_object(Walk *walk, bool *is_lasting)
{
    for (GccObject object = {.next = walk->first_object}; object.next;) {
        Aim aim;
        if (!gcc_read_object(walk->module, object.next, &object) ||
            !make_file(walk, &object, &aim) || !gcc_pack_description(walk->module, &object, &aim))
            return false;
        walk->places.has_alias |= aim.has_alias;
        walk->places.has_fixed_stamp |= object.stamp == GCC_FIXED_STAMP;
        *is_lasting &= !aim.has_alias && !aim.is_provisional;
    }
    return true;
}

bool gcc_pack_places(Module *module, pid_t pid, Places *places)
{
    Walk walk = walk_of(module, pid);
    SpoolHeader *spool = post_spool();
    if (!spool)
        return false;
    names_begin_round();
    gcc_begin_paths(*exposed.environment);
    const Outline outline = outline_of(&walk, spool);
    SpoolName *name = outline.key ? spool_name(spool, outline.key, true) : NULL;
    const bool is_known =
        name && outline.state && name->seen_in == outline.state && name->described == outline.key;
    bool is_lasting = name != NULL;
    packet_begin();
    if (!is_known && !pack_each_object(&walk, &is_lasting))
        return false;
    if (is_lasting)
        packet_name_objects(outline.key);
    if (is_lasting && !is_known)
        name->seen_in = outline.state;
    *places = walk.places;
    return true;
}

void gcc_write_files_with_aliases(Module *module, pid_t pid)
{
    Walk walk = walk_of(module, pid);
    for (GccObject object = {.next = walk.first_object};
         gcc_read_object(module, object.next, &object);) {
        Aim aim;
        if (make_file(&walk, &object, &aim) && aim.has_alias)
            post_request(REQUEST_WRITE, aim.place, aim.outside);
    }
}
