#include "fs/service/reader.h"

#include "fs/engine/snapshots.h"

static int bring_up_to_date(Reader *reader, bool notes)
{
    Client *client = &reader->client;
    const int saved = client_call(client, "save", json_pack("{sb}", "notes", notes), NULL);
    close_fd(&client->socket);
    const int finished = service_close(&client->service, &reader->live);
    return saved < 0 ? saved : finished;
}

int reader_open(Reader *reader, const char *directory, bool notes)
{
    *reader = READER_INIT;
    Client *client = &reader->client;
    TRY(client_open_to_look(client, directory));
    // On a full disk, users must still see which snapshots they could delete, and export them.
    reader->behind = bring_up_to_date(reader, notes);
    if (reader->behind != -ENOSPC)
        TRY(reader->behind);
    TRY(store_open(&client->home, STORE_READ, &reader->store));
    TRY(store_hold(reader->store));
    close_fd(&client->home.lock); // only now, so that the live view and its labels belong together
    reader->labels = labels_new();
    TRY(store_load_labels(reader->store, reader->labels));
    return store_load_snapshots(reader->store, &reader->snapshots);
}

void reader_clear(Reader *reader)
{
    g_clear_pointer(&reader->live, view_free);
    g_clear_pointer(&reader->snapshots, g_ptr_array_unref);
    g_clear_pointer(&reader->labels, labels_free);
    g_clear_pointer(&reader->store, store_close);
    client_clear(&reader->client);
}

int reader_view(Reader *reader, const char *snapshot, View **view)
{
    if (!snapshot)
        TRY(reader->behind);
    g_autoptr(View) live = g_steal_pointer(&reader->live);
    if (live && !snapshot) {
        live->labels = reader->labels;
        view_changed(live);
        *view = g_steal_pointer(&live);
        return 0;
    }
    g_clear_pointer(&live, view_free);
    const Snapshot *found =
        snapshot ? snapshot_require(reader->snapshots, snapshot, &reader->client.home) : NULL;
    if (snapshot && !found)
        return -ENOENT;
    return store_load_view(reader->store, found ? found->generation : LIVE_GENERATION,
                           reader->labels, labels_count(reader->labels), view);
}
