// The store changes while the command runs, so that tar would complain of it, a copy of it would be
// torn, and `rm -r` would race with the engine. Instead it lists as holding only its .gitignore,
// and the engine removes the rest when the command removes the directory.
#pragma once

#pragma GCC visibility push(hidden)

// After an open that gave `fd`.
void store_note_open(int at, const char *path, int fd);

// Before an entry is removed.
void store_before_removing(int at, const char *path);

#pragma GCC visibility pop
