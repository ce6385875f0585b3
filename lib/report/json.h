// What the JSON and SARIF formats share.
#pragma once

#include "lib/report/page.h"

#include <jansson.h>

// A JSON string; bytes that are not UTF-8 become U+FFFD.
json_t *json_text(const char *text);

// Adds the document to the page, and releases it.
void json_finish(json_t *document, Page *page);
