// A *copier* is a process that creates files as cp and tar do. Copying one file in can bring
// another into view, or leave none under its name, and neither may surprise the copier.
#pragma once

#include "fs/tree/node.h"

typedef struct Copiers Copiers;

Copiers *copiers_new(void);
void copiers_free(Copiers *copiers);

// Forgets those that have been idle for a while.
void copiers_tidy(Copiers *copiers);

// Whether one has just created a file.
bool copiers_are_busy(const Copiers *copiers);

// Call the first before any file is created with these flags, and the second if that made a node.
void copiers_note_name(Copiers *copiers, pid_t pid, const Node *directory, const char *name,
                       int flags);
void copiers_note_node(Copiers *copiers, pid_t pid, const Node *node, int flags);

// One that made x.gcda is about to create x.gcno too, and one that made a file of modules the
// index. It must not find them there.
bool copier_made_object(const Copiers *copiers, pid_t pid, const Node *node);
bool copier_made_modules(const Copiers *copiers, pid_t pid);

// A file of modules leaves no name behind, but its copier sets its attributes by name. The second
// is for when it opens that name again.
bool copier_last_made(const Copiers *copiers, pid_t pid, const Node *directory, const char *name);
void copier_forget_name(Copiers *copiers, pid_t pid);
