#include "fs/mount/handles.h"

typedef struct {
    Ino ino;
    GQueue handles;
} OpenInode;

struct Handles {
    uint64_t serial; // starts at random, so that a restarted worker repeats no number
    GHashTable *by_id;
    GHashTable *by_ino; // -> OpenInode
    size_t buffered, mappable;
    GPtrArray *free_buffers; // the buffers of finished dumps; a new one would fault in every page
    guint idle_buffers;      // the first so many were not needed since the last tidying
};

static void handle_free(void *data)
{
    Handle *handle = data;
    g_bytes_unref(handle->bytes);
    g_clear_pointer(&handle->listing, g_ptr_array_unref);
    g_clear_pointer(&handle->process, process_unref);
    g_clear_pointer(&handle->image, g_byte_array_unref);
    g_bytes_unref(handle->modules.as_taken);
    g_free(handle->path);
    g_free(handle->label);
    g_free(handle);
}

Handles *handles_new(void)
{
    Handles *handles = g_new(Handles, 1);
    *handles = (Handles){
        .serial = random_id() >> (HANDLE_KIND_BITS + 1),
        .by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, handle_free),
        .by_ino = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .free_buffers = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref),
    };
    return handles;
}

void handles_free(Handles *handles)
{
    g_ptr_array_unref(handles->free_buffers);
    g_hash_table_unref(handles->by_ino);
    g_hash_table_unref(handles->by_id);
    g_free(handles);
}

static bool is_mappable(const Handle *handle)
{
    return handle->kind != HANDLE_DIRECTORY && !handle_is_dump(handle);
}

Handle *handles_add(Handles *handles, HandleId id, HandleKind kind, Ino ino, pid_t pid)
{
    Handle *handle = g_new(Handle, 1);
    *handle = (Handle){.id = id ? id : ++handles->serial << HANDLE_KIND_BITS | kind,
                       .kind = kind,
                       .ino = ino,
                       .pid = pid,
                       .link = {.data = handle}};
    g_hash_table_insert(handles->by_id, &handle->id, handle);
    handles->mappable += is_mappable(handle);
    OpenInode *open = g_hash_table_lookup(handles->by_ino, &ino);
    if (!open) {
        open = g_new(OpenInode, 1);
        *open = (OpenInode){ino, G_QUEUE_INIT};
        g_hash_table_insert(handles->by_ino, &open->ino, open);
    }
    g_queue_push_head_link(&open->handles, &handle->link);
    return handle;
}

void handles_remove(Handles *handles, Handle *handle)
{
    OpenInode *open = g_hash_table_lookup(handles->by_ino, &handle->ino);
    g_queue_unlink(&open->handles, &handle->link);
    if (open->handles.length == 0)
        g_hash_table_remove(handles->by_ino, &handle->ino);
    handles->buffered -= handle_image(handle).size;
    handles->mappable -= is_mappable(handle);
    g_hash_table_remove(handles->by_id, &handle->id);
}

Handle *handles_find(const Handles *handles, HandleId id)
{
    return g_hash_table_lookup(handles->by_id, &id);
}

size_t handles_count(const Handles *handles)
{
    return g_hash_table_size(handles->by_id);
}

GList *handles_all(const Handles *handles)
{
    return g_hash_table_get_values(handles->by_id);
}

const GList *handles_on(const Handles *handles, Ino ino)
{
    const OpenInode *open = g_hash_table_lookup(handles->by_ino, &ino);
    return open ? open->handles.head : NULL;
}

const Handle *handles_held_by(const Handles *handles, Ino ino, pid_t pid)
{
    for (const GList *link = handles_on(handles, ino); link; link = link->next) {
        const Handle *handle = link->data;
        if (handle->pid == pid && !handle->finished)
            return handle;
    }
    return NULL;
}

const Handle *handles_any_on(const Handles *handles, Ino ino)
{
    const GList *newest = handles_on(handles, ino);
    return newest ? newest->data : NULL;
}

void handles_make_ordinary(Handles *handles, Handle *handle)
{
    handles_resize_image(handles, handle, 0);
    handles->mappable += !is_mappable(handle);
    handle->kind = HANDLE_ORDINARY;
    handle->is_pending = false;
    g_clear_pointer(&handle->path, g_free);
}

GBytes *handles_bytes_read(const Handles *handles, Ino ino)
{
    const OpenInode *open = handles->mappable ? g_hash_table_lookup(handles->by_ino, &ino) : NULL;
    for (const GList *link = open ? open->handles.head : NULL; link; link = link->next) {
        const Handle *handle = link->data;
        if (handle->kind == HANDLE_READ)
            return handle->bytes;
    }
    return NULL;
}

bool handles_any_mappable(const Handles *handles)
{
    return handles->mappable > 0;
}

static GByteArray *take_buffer(Handles *handles)
{
    if (handles->free_buffers->len == 0)
        return g_byte_array_new();
    const guint last = handles->free_buffers->len - 1;
    handles->idle_buffers = MIN(handles->idle_buffers, last);
    return g_ptr_array_steal_index(handles->free_buffers, last);
}

int handles_resize_image(Handles *handles, Handle *handle, uint64_t size)
{
    const size_t before = handle_image(handle).size;
    if (size > IMAGE_SIZE_MAX)
        return -EFBIG;
    if (size > before && handles->buffered + (size - before) > BUFFERED_MAX)
        return -ENOMEM;
    handles->buffered += size - before;
    if (size == 0) {
        if (handle->image)
            g_ptr_array_add(handles->free_buffers, g_steal_pointer(&handle->image));
        return 0;
    }
    if (!handle->image)
        handle->image = take_buffer(handles);
    g_byte_array_set_size(handle->image, (guint)size);
    return 0;
}

void handles_tidy(Handles *handles)
{
    if (handles->idle_buffers)
        g_ptr_array_remove_range(handles->free_buffers, 0, handles->idle_buffers);
    handles->idle_buffers = handles->free_buffers->len;
}
