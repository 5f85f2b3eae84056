// The index that a view shows in each directory with modules in or below it; see modules.h.
//
// It holds what a merge of all raw files there would give. So it also counts those that are
// ordinary files, as in a store of format 1, except in the view of one label.
#pragma once

#include "fs/tree/view.h"
#include "merge/formats/modules.h"

// Whether the node may add to an index. That is quick to tell.
bool node_may_be_indexed(const Node *node);

// The nodes that the index of a directory is made from. The caller frees the array.
GPtrArray *view_index_sources(const View *view, Blobs *blobs, const Node *directory, LabelId label);

// An ordinary file of that name comes first.
bool view_has_index(const View *view, Blobs *blobs, const Node *directory, LabelId label);

// NULL if the sources have no counts after all.
GBytes *view_render_index(View *view, Blobs *blobs, const GPtrArray *sources, LabelId label);

// The same from the directory, whatever file may stand in its way.
GBytes *view_render_index_of(View *view, Blobs *blobs, const Node *directory, LabelId label);
