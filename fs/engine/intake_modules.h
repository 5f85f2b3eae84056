// Takes in the files of modules, whatever their names. Nothing here waits.
#pragma once

#include "fs/engine/engine.h"
#include "merge/formats/modules.h"

// The file may well be sound, so it should stay an ordinary one. The user has heard of that.
#define INTAKE_UNMERGEABLE (-EPROTONOSUPPORT)

// Adds each module to its object in the directory of `path`, all of them or none. Errors are as for
// intake_counts. For `is_continuous`, see ModuleVisitor.
int intake_modules(Engine *engine, const Writer *writer, const char *path, Span file,
                   bool is_continuous);

// The same, but a file that does not parse is neither rejected nor mentioned: that sets `error`.
int intake_try_modules(Engine *engine, const Writer *writer, const char *path, Span file,
                       bool is_continuous, ParseError *error);

// Gives -EINVAL or INTAKE_UNMERGEABLE for a file with that error, and tells the user.
int intake_refuse_modules(Engine *engine, const Writer *writer, const char *path, Span file,
                          ParseError error);

// For a file of one module that was taken as `earlier`, and in which the same run has counted on.
int intake_module_growth(Engine *engine, const Writer *writer, const char *path, Span earlier,
                         Span file);

// The programs that dumped the module whose object has this name or path, while its own binary was
// not known. The latest is last. For a library they are those that loaded it. The caller frees the
// array.
GPtrArray *module_programs(GHashTable *facts, const char *name);
