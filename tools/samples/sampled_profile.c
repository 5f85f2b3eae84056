#include "tools/samples/sampled_profile.h"

#include "fs/base/sampled_program.h"
#include "fs/base/system.h"
#include "merge/coverage/sources.h"
#include "tools/inspect/label_tallies.h"
#include "tools/profile/symbols.h"

#include <inttypes.h>

static void program_free(void *data)
{
    SampledProgram *program = data;
    timing_clear(&program->timing);
    g_clear_pointer(&program->map, address_map_free);
    reading_clear(&program->reading);
    g_free(program);
}

void sampled_profile_clear(SampledProfile *sampled)
{
    g_clear_pointer(&sampled->programs, g_ptr_array_unref);
}

// One file may have any name.
static bool load_samples(Reading *reading, const Profile *profile, const ProfileEntry *entry)
{
    const Format *format = format_of_name(entry->path);
    return entry->has_counts && (format ? format->counts_addresses : profile->is_file) &&
           reading_load(reading, profile, entry) &&
           reading->counts.layout.dialect->format->counts_addresses;
}

bool profile_is_sampled(const Profile *profile)
{
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        const Format *format = format_of_name(entry->path);
        g_auto(Reading) reading = {0};
        if (format ? !format->counts_addresses : !load_samples(&reading, profile, entry))
            return false;
    }
    return profile_count_objects(profile) > 0;
}

// Under `run`, a program also leaves its file where it runs, and that may be inside the profile.
static bool is_copy_of_last_run(const SampledProgram *program, const GPtrArray *programs)
{
    const Reading *reading = &program->reading;
    if (reading->entry->object || reading->counts.stamp)
        return false;
    FOR_EACH (const SampledProgram, other, programs)
        if (other->reading.entry->object)
            FOR_EACH (const Build, build, other->reading.entry->object->builds)
                if (layout_matches(build->layout, &reading->counts.layout) &&
                    reading->time <= build->last_dump)
                    return true;
    return false;
}

AddressMap *sampled_binary_map(const Counts *counts, const char *path, uint32_t *stamp)
{
    auto_fd file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_autoptr(Elf) elf = file >= 0 ? elf_open_linked(file) : NULL;
    const uint32_t own =
        elf && sampled_program_fits(elf, &counts->layout) ? sampled_program_stamp(elf) : 0;
    if (!own || !sampled_stamp_admits(counts->stamp, own))
        return NULL;
    *stamp = own;
    return sampled_program_map(elf, &counts->layout);
}

static bool has_lines(const AddressMap *map)
{
    for (guint i = 0; map && i < map->stretches->len; i++)
        if (address_map_stretch(map, i)->place.source)
            return true;
    return false;
}

static int read_stored_map(SampledProgram *program)
{
    const Reading *reading = &program->reading;
    const Choice choice = profile_choose(reading->profile, reading->entry);
    const LabelId label = choice.viewpoint.only_label;
    FOR_EACH (const Build, build, choice.object->builds)
        if (!choice_adds(&choice, build) && (label == NO_LABEL || build_has_label(build, label)))
            program->runs_of_other_builds =
                count_add(program->runs_of_other_builds, build_totals(build).runs);
    if (!choice.build->symbols)
        return 0;
    program->map = address_map_decode(span_of_bytes(choice.build->symbols));
    g_autofree char *name = profile_entry_name(reading->profile, reading->entry);
    return program->map ? 0 : fail(EINVAL, "%s: the names of its functions are damaged", name);
}

static void add_label(LabelId label, const Tally *tally, void *context)
{
    (void)label;
    SampledProgram *program = context;
    program->unweighted_seconds += tally_seconds(tally);
    if (program->reading.entry->object)
        program->runs = count_add(program->runs, tally->totals.runs);
}

static int time_program(SampledProgram *program, const GPtrArray *binaries)
{
    const Counts *counts = &program->reading.counts;
    if (program->reading.entry->object)
        TRY(read_stored_map(program));
    // The program that ran may have been a copy without debug information.
    for (guint i = 0; binaries && i < binaries->len && !has_lines(program->map); i++) {
        g_autoptr(AddressMap) map = sampled_binary_map(counts, binaries->pdata[i], &(uint32_t){0});
        if (!map || (program->map && !(counts->stamp && has_lines(map))))
            continue;
        g_clear_pointer(&program->map, address_map_free);
        program->map = g_steal_pointer(&map);
    }
    g_autoptr(Tally) tally = tally_new(&counts->layout);
    tally_add_counts(tally, counts);
    program->has_names = program->map != NULL;
    program->has_lines = has_lines(program->map);
    program->map = program->map ? program->map : timing_bare_map(tally);
    program->timing = timing_of(program->map, tally);
    reading_each_label(&program->reading, add_label, program);
    program->period = counts->layout.dialect->format->sampling_period(&counts->layout);
    return 0;
}

int sampled_profile_load(SampledProfile *sampled, const Profile *profile, const GPtrArray *binaries)
{
    GPtrArray *programs = sampled->programs = g_ptr_array_new_with_free_func(program_free);
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        g_auto(Reading) reading = {0};
        if (!load_samples(&reading, profile, entry))
            continue;
        g_ptr_array_add(programs, g_memdup2(&(SampledProgram){reading}, sizeof(SampledProgram)));
        reading = (Reading){0};
    }
    sampled->is_whole = programs->len && profile_is_sampled(profile);
    for (guint i = programs->len; i-- > 0;)
        if (is_copy_of_last_run(programs->pdata[i], programs))
            g_ptr_array_remove_index(programs, i);
    bool has_names = false;
    FOR_EACH (SampledProgram, program, programs) {
        TRY(time_program(program, binaries));
        has_names |= program->has_names;
        sampled->seconds += program->timing.seconds;
        sampled->calls = count_add(sampled->calls, program->timing.calls);
        sampled->runs = count_add(sampled->runs, program->runs);
    }
    if (sampled->is_whole && !has_names && binaries && binaries->len)
        return fail(ENOEXEC,
                    "no file of --binary is the program that wrote %s; it must be the same build, "
                    "and not stripped",
                    profile->name);
    return 0;
}

int sampled_profile_load_all(SampledProfile *sampled, const Profile *profile,
                             const GPtrArray *binaries)
{
    g_auto(Reading) reading = {0};
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        if (!reading_load_layout(&reading, profile, entry)) {
            reading_complain(&reading);
            return -EINVAL;
        }
    }
    return sampled_profile_load(sampled, profile, binaries);
}

void sampled_profile_tell(const SampledProfile *sampled)
{
    fflush(stdout);
    FOR_EACH (const SampledProgram, program, sampled->programs) {
        g_autofree char *name =
            profile_entry_name(program->reading.profile, program->reading.entry);
        const uint64_t others = program->runs_of_other_builds;
        if (!program->has_names)
            say("%s has only addresses; for names, give its program with --binary", name);
        if (others)
            say("%s leaves out %" PRIu64 " run%s of another build of the program", name, others,
                plural(others));
    }
}

SourcePlace stretch_line(const AddressMap *map, const Stretch *stretch)
{
    SourcePlace place = stretch->place;
    for (const InlinedCopy *copy = address_map_copy(map, stretch->copy);
         copy && copy->called.source && (!place.source || path_is_the_systems(place.source));
         copy = address_map_copy(map, copy->outer))
        place = copy->called;
    return place;
}

char *routine_name(const Routine *routine)
{
    const char *source = routine->defined.source ? routine->defined.source : routine->file;
    return symbol_demangle(routine->symbol, source ? source : "");
}

json_t *routine_json(const SampledProgram *program, const Routine *routine)
{
    g_autofree char *name = routine_name(routine);
    const SourcePlace place = routine->defined;
    return json_pack("{so so so so so}", "function", json_text(name), "source",
                     json_text(place.source), "line",
                     place.source ? json_count(place.line) : json_null(), "file",
                     json_text(routine->file), "program", json_text(program->reading.entry->path));
}
