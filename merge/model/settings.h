// The settings that turn tallies into files: for all objects, or for those that match a glob.
#pragma once

#include "merge/base/wire.h"
#include "merge/model/ending.h"

typedef enum { POLICY_SUM, POLICY_BALANCED, POLICY_PEAK } Policy;
typedef enum { BUILD_CURRENT, BUILD_OLDEST, BUILD_BUSIEST } BuildChoice;
typedef enum { REBUILD_AUTO, REBUILD_FRESH, REBUILD_ADD } Rebuild;

#define WEIGHT_PREFIX "weight." // then a label

enum { SECTIONS_MAX = 64, WEIGHT_MAX = 1000000000 };

typedef struct Settings Settings;

// What holds for one object.
typedef struct {
    Policy policy;
    BuildChoice build;
    Rebuild rebuild;
    bool reproducible;
    Ending last_ending; // This one is shown, and those before it.
    const Settings *settings;
    uint64_t weighted_sections; // a bit for each matching section that sets weights
} Rules;

Settings *settings_new(void);
void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)

// `glob` is NULL for all objects. An empty value brings back the default. Returns NULL, or a
// message that lists the right keys or values, which the caller frees.
char *settings_set(Settings *settings, const char *glob, const char *key, const char *value);

// A glob's settings win over those for all objects, and a later glob over an earlier one.
Rules settings_rules(const Settings *settings, const char *path);
uint64_t rules_weight(const Rules *rules, const char *label);
bool settings_use_balance(const Settings *settings);

// The settings of the store as a whole.
const char *settings_notes_directory(const Settings *settings); // or NULL
uint64_t settings_snapshot_every(const Settings *settings);     // seconds; 0 for never
uint64_t settings_snapshot_keep(const Settings *settings);

// Visits every setting for all objects, defaults included, then those of each glob.
typedef void SettingVisitor(const char *glob, const char *key, const char *value, void *context);
void settings_each(const Settings *settings, SettingVisitor *visit, void *context);

GBytes *settings_encode(const Settings *settings);
Settings *settings_decode(Span bytes); // NULL if they are not settings

// "90s", "5m", "2h", "7d" or "3w", as seconds. Only 0 needs no unit.
bool duration_parse(const char *text, uint64_t *seconds);
