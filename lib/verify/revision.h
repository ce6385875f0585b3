// A git revision, as edits that turn the work tree back into it.
#pragma once

#include "lib/edit/edits.h"

typedef struct {
    const char *name;
    GPtrArray *reverts;  // FileEdits *
    GPtrArray *changed;  // FileEdits *: the same places of the work tree, each replaced by itself
    GHashTable *changes; // see git_changes_from
    GPtrArray *gone;     // SourceFile *: those that only the revision has
} Revision;

Revision *revision_open(Tree *tree, const char *name, GError **error);
void revision_free(Revision *revision);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Revision, revision_free)

// The file as the revision has it, perhaps under another name; NULL if it is new.
const SourceFile *revision_file(const Revision *revision, const SourceFile *file);
