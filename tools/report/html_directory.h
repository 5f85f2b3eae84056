// The files of an HTML report: index.html, and parts in a directory beside it. A part is named by
// its content, so no cache can mix two reports, and a new report takes over in one rename. No file
// that a report did not write is changed. The functions that return a status say what failed.
#pragma once

#include "merge/base/base.h"

typedef struct {
    const char *path; // not owned
    int top, parts;
    GMutex lock;
    GHashTable *kept; // the names of this report's parts; under `lock`
    int status;       // the first failure; under `lock`
} HtmlDirectory;

// The way from index.html to a part.
typedef struct {
    char text[48];
} PartLink;

// Refuses a directory whose index.html is not that of a report. Clear it even then.
int html_directory_open(HtmlDirectory *directory, const char *path);

// Any thread may call it. A failure is kept for html_directory_finish.
PartLink html_directory_add(HtmlDirectory *directory, Span content, const char *suffix);

// Puts index.html in place, and removes the parts of earlier reports.
int html_directory_finish(HtmlDirectory *directory, Span page);

void html_directory_clear(HtmlDirectory *directory);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HtmlDirectory, html_directory_clear)
