// Tells which binary a module's dump is from, and follows that when it is linked again. It is to
// modules what notes/ is to other objects, and needs a coverage mapping.
#pragma once

#include "fs/engine/engine.h"

typedef struct ModuleWatch ModuleWatch;

ModuleWatch *module_watch_new(void);
void module_watch_free(ModuleWatch *watch);

// Looks at the writer's program and libraries. Call it before its modules are taken in. Returns a
// value for Writer.linked. Waits.
int64_t module_watch_look(Engine *engine, const Writer *writer);

// The same for all writers with this one's `program` and `linked`. The second tells whether that
// has been done, or is needless for this layout.
void module_watch_look_once(Engine *engine, const Writer *writer);
bool module_watch_has_looked(const Engine *engine, const Writer *writer, const Layout *layout);

// The index of the build that the dump goes to, which is past the last for a new one.
guint module_watch_find_build(Engine *engine, const Writer *writer, const Object *object,
                              const Counts *counts);

// Call it when the dump has been added to that build.
void module_watch_bind(Engine *engine, const Writer *writer, const Node *node, guint index);

// Brings each build's successor up to date, at one stat for each binary. Waits.
void module_watch_refresh(Engine *engine);
