// Reads the store of DIR from a command's own process, mounted or not. It sees every dump that was
// finished before it was opened and none after, and it holds up no writer.
#pragma once

#include "fs/service/client.h"

typedef struct {
    Client client; // finished; its home is open
    Store *store;
    Labels *labels;
    GPtrArray *snapshots; // oldest first
    View *live; // left by an engine that ran in this process, which saves loading it again
    int behind; // -ENOSPC if the store lacks the latest changes: then there is no live view
} Reader;

#define READER_INIT ((Reader){.client = CLIENT_INIT})

// With `notes`, the live view first catches up with the notes on disk. Clear `reader` afterwards,
// whatever the result.
int reader_open(Reader *reader, const char *directory, bool notes);
void reader_clear(Reader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

// The live view if `snapshot` is NULL. Free it before the reader. Notes are read from `store`, with
// store_read_blob.
int reader_view(Reader *reader, const char *snapshot, View **view);
