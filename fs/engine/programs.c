#include "fs/engine/programs.h"

#include "fs/base/outside.h"
#include "fs/base/process.h"
#include "fs/base/sampled_program.h"
#include "fs/engine/engine_private.h"
#include "merge/coverage/function_names.h"

enum { PROGRAMS_KEPT = 16 };
#define ADDRESS_MAP_MAX (128 * MIB)

typedef struct {
    uid_t reader;
    uint64_t signature;
    ProgramNames *names;
} ReadProgram;

struct ReadPrograms {
    GPtrArray *kept;    // of ReadProgram, the oldest first
    uint64_t exhausted; // a process or library whose files have all been read, and lack names
    struct {
        uint64_t signature;
        uint32_t stamp;
    } last_sampled;
};

static void read_program_free(void *data)
{
    ReadProgram *program = data;
    program_names_free(program->names);
    g_free(program);
}

ReadPrograms *read_programs_new(void)
{
    ReadPrograms *programs = g_new0(ReadPrograms, 1);
    programs->kept = g_ptr_array_new_with_free_func(read_program_free);
    return programs;
}

void read_programs_free(ReadPrograms *programs)
{
    g_ptr_array_unref(programs->kept);
    g_free(programs);
}

void read_programs_forget(ReadPrograms *programs)
{
    g_ptr_array_set_size(programs->kept, 0);
    programs->exhausted = 0;
}

static bool is_kept(const ReadPrograms *programs, uid_t reader, uint64_t signature)
{
    FOR_EACH (const ReadProgram, program, programs->kept)
        if (program->reader == reader && program->signature == signature)
            return true;
    return false;
}

// Waits.
static void read_program(Engine *engine, const Writer *writer, const char *path)
{
    struct stat status;
    engine_step_out_briefly(engine);
    auto_fd fd = outside_open(engine->home, (User){writer->uid, writer->gid}, path, &status, NULL);
    engine_step_in(engine);
    ReadProgram program = {writer->uid, fd >= 0 ? file_signature(&status) : 0};
    const bool is_new = fd >= 0 && !is_kept(engine->programs, writer->uid, program.signature);

    engine_step_out_briefly(engine);
    Elf *elf = is_new ? elf_open_linked(fd) : NULL;
    program.names = elf ? program_names_read(elf) : NULL;
    elf_end(elf);
    close_fd(&fd);
    engine_step_in(engine);
    if (!program.names)
        return;
    GPtrArray *kept = engine->programs->kept;
    if (kept->len == PROGRAMS_KEPT)
        g_ptr_array_remove_index(kept, 0);
    g_ptr_array_add(kept, g_memdup2(&program, sizeof program));
}

// Gives those of the one file that has them all.
static GBytes *look_up(const ReadPrograms *programs, uid_t reader, const Layout *layout)
{
    for (guint i = programs->kept->len; i-- > 0;) {
        const ReadProgram *program = programs->kept->pdata[i];
        if (program->reader != reader || program_names_is_empty(program->names))
            continue;
        g_auto(FunctionNames) names = function_names_new(layout);
        function_names_take(&names, program->names);
        if (!names.missing)
            return function_names_encode(&names);
    }
    return NULL;
}

// The library of `run` tells which file the counters lay in, as its process may be gone by now.
static GPtrArray *files_of(const Writer *writer)
{
    GPtrArray *paths =
        writer->library ? g_ptr_array_new_with_free_func(g_free) : process_code_files(writer->pid);
    const char *own = writer->library ? writer->library : writer->program;
    if (own && (*own == '/' || writer->directory))
        g_ptr_array_insert(paths, 0, g_canonicalize_filename(own, writer->directory));
    return paths;
}

GBytes *programs_name_functions(Engine *engine, const Writer *writer, const Layout *layout)
{
    if (writer->pid == engine->self.pid)
        return NULL;
    const uint64_t source = writer->run + (writer->library ? g_str_hash(writer->library) : 0);
    GBytes *names = look_up(engine->programs, writer->uid, layout);
    if (names || source == engine->programs->exhausted)
        return names;
    engine_step_out_briefly(engine);
    g_autoptr(GPtrArray) paths = files_of(writer);
    engine_step_in(engine);
    for (guint i = 0; i < paths->len && !names; i++) {
        read_program(engine, writer, paths->pdata[i]);
        names = look_up(engine->programs, writer->uid, layout);
    }
    if (!names)
        engine->programs->exhausted = source;
    return names;
}

// -1 unless the file at its path is still the one that it runs.
static int open_own_program(const Home *home, const Writer *writer, struct stat *status)
{
    g_autofree char *path =
        writer->program ? g_strdup(writer->program) : process_link(writer->pid, "exe");
    auto_fd fd =
        path ? outside_open(home, (User){writer->uid, writer->gid}, path, status, NULL) : -1;
    return fd >= 0 && time_of(status->st_mtim) <= writer->linked ? steal_fd(&fd) : -1;
}

static bool has_build(const Engine *engine, const char *path, uint32_t stamp)
{
    const Node *node = tree_find(engine_tree(engine), path);
    if (node && node->object)
        FOR_EACH (const Build, build, node->object->builds)
            if (build->stamp == stamp)
                return true;
    return false;
}

static GBytes *map_addresses(Elf *elf, const Layout *layout)
{
    g_autoptr(AddressMap) map =
        sampled_program_fits(elf, layout) ? sampled_program_map(elf, layout) : NULL;
    g_autoptr(GBytes) encoded = map ? address_map_encode(map) : NULL;
    return encoded && g_bytes_get_size(encoded) <= ADDRESS_MAP_MAX ? g_steal_pointer(&encoded)
                                                                   : NULL;
}

uint32_t programs_stamp_samples(Engine *engine, const Writer *writer, const char *path,
                                const Layout *layout, GBytes **symbols)
{
    const uint64_t last_signature = engine->programs->last_sampled.signature;
    uint32_t stamp = engine->programs->last_sampled.stamp;
    struct stat status;
    engine_step_out_briefly(engine);
    auto_fd fd = open_own_program(engine->home, writer, &status);
    Elf *elf = fd >= 0 ? elf_open_linked(fd) : NULL;
    const uint64_t signature = elf ? file_signature(&status) : 0;
    if (!elf)
        stamp = sampled_stamp_of_time(writer->linked);
    else if (signature != last_signature)
        stamp = sampled_program_stamp(elf);
    engine_step_in(engine);
    engine->programs->last_sampled.signature = signature;
    engine->programs->last_sampled.stamp = stamp;
    const bool is_new = elf && !has_build(engine, path, stamp);

    engine_step_out_briefly(engine);
    *symbols = is_new ? map_addresses(elf, layout) : NULL;
    elf_end(elf);
    close_fd(&fd);
    engine_step_in(engine);
    return stamp;
}
