// Memory is total: the first load of a byte that was never written makes up its value, and keeps it. Pages
// exist once they are touched. A thread has its own pages for local memory, and in a probe for global memory
// too, since a helper's references may well be to variables of its caller.
#include "lib/trial/block.h"

enum { CACHED_PAGES = 1024, EVERY_THREAD = MAX_THREADS, UNWRITTEN = G_MAXUINT16 };

typedef struct {
    uint64_t number;
    unsigned owner;
} PageKey;

typedef struct {
    PageKey key;
    uint8_t bytes[PAGE_BYTES];
    Mark marks[PAGE_BYTES]; // or UNWRITTEN
    SharedWord *shadow;
} MemoryPage;

struct Memory {
    GHashTable *pages;
    MemoryPage *cache[CACHED_PAGES];
    MemoryPage spare; // stands in once memory has run out
};

static guint hash_key(gconstpointer data)
{
    const PageKey *key = data;
    return (key->number + ((uint64_t)key->owner << 20)) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

static gboolean same_key(gconstpointer a, gconstpointer b)
{
    const PageKey *left = a, *right = b;
    return left->number == right->number && left->owner == right->owner;
}

static void page_free(gpointer page)
{
    g_free(((MemoryPage *)page)->shadow);
    g_free(page);
}

Memory *memory_new(void)
{
    Memory *memory = g_new0(Memory, 1);
    memory->pages = g_hash_table_new_full(hash_key, same_key, page_free, NULL);
    return memory;
}

void memory_free(Memory *memory)
{
    g_hash_table_unref(memory->pages);
    g_free(memory);
}

// A variable starts at a page's start, and shares no page.
static void initialize(const Code *code, MemoryPage *page)
{
    const uint64_t address = page->key.number * PAGE_BYTES;
    guint low = 0, high = code->initial->len;
    while (low < high) {
        const guint middle = low + (high - low) / 2;
        if (g_array_index(code->initial, InitialData, middle).address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const InitialData *data = low ? &g_array_index(code->initial, InitialData, low - 1) : NULL;
    for (uint64_t i = 0; data && i < PAGE_BYTES && address + i - data->address < data->size; i++) {
        const uint64_t offset = address + i - data->address;
        page->bytes[i] = offset < data->bytes->len ? data->bytes->data[offset] : 0;
        page->marks[i] = MARK_NONE;
    }
}

static MemoryPage *page_at(Block *block, const Thread *thread, uint64_t address)
{
    Memory *memory = block->memory;
    const bool is_own =
        in_window(address, LOCAL_WINDOW) || (!block->plan.entry->is_kernel && address >= REGIONS_BASE);
    const PageKey key = {address / PAGE_BYTES, is_own && thread ? thread->number : EVERY_THREAD};
    MemoryPage **cached = &memory->cache[hash_key(&key) % CACHED_PAGES];
    if (*cached && same_key(*cached, &key))
        return *cached;
    MemoryPage *page = g_hash_table_lookup(memory->pages, &key);
    if (page)
        return *cached = page;
    if (!block_reserve(block, sizeof *page))
        return &memory->spare;
    page = g_new0(MemoryPage, 1);
    page->key = key;
    memset(page->marks, 0xff, sizeof page->marks);
    initialize(block->code, page);
    g_hash_table_add(memory->pages, page);
    return *cached = page;
}

Datum memory_load(Block *block, const Thread *thread, uint64_t address, Expected expected)
{
    const unsigned size = CLAMP(expected.type.bits / 8, 1, 8);
    MemoryPage *page = NULL;
    Datum value = {0};
    uint64_t input = 0;
    bool has_input = false;
    for (unsigned i = 0; i < size; i++) {
        const unsigned at = (address + i) % PAGE_BYTES;
        if (!page || !at)
            page = page_at(block, thread, address + i);
        if (page->marks[at] == UNWRITTEN) {
            input = has_input ? input : input_at(block, address, expected);
            has_input = true;
            page->bytes[at] = input >> i * 8;
            // A made-up pointer stands for any real one, so what is computed from it is not in doubt.
            page->marks[at] = size == 8 && expected.usage & USED_AS_ADDRESS ? MARK_NONE : MARK_INPUT;
        }
        value.bits |= (uint64_t)page->bytes[at] << i * 8;
        value.mark = MAX(value.mark, page->marks[at]);
    }
    return value;
}

bool memory_store(Block *block, const Thread *thread, uint64_t address, unsigned size, Datum value)
{
    MemoryPage *page = NULL;
    bool changed = false;
    for (unsigned i = 0; i < size; i++) {
        const unsigned at = (address + i) % PAGE_BYTES;
        if (!page || !at)
            page = page_at(block, thread, address + i);
        changed |= page->marks[at] == UNWRITTEN || page->bytes[at] != (uint8_t)(value.bits >> i * 8);
        page->bytes[at] = value.bits >> i * 8;
        page->marks[at] = value.mark;
    }
    return changed;
}

void memory_copy(Block *block, const Thread *thread, uint64_t to, uint64_t from, uint64_t size)
{
    block->plan.steps -= (int64_t)(size / 4);
    for (uint64_t i = 0; i < size && block->plan.steps > 0 && !block->end; i++) {
        const MemoryPage *source = page_at(block, thread, from + i);
        MemoryPage *target = page_at(block, thread, to + i);
        target->bytes[(to + i) % PAGE_BYTES] = source->bytes[(from + i) % PAGE_BYTES];
        target->marks[(to + i) % PAGE_BYTES] = source->marks[(from + i) % PAGE_BYTES];
    }
    if (block->plan.steps <= 0 && !block->end)
        block->end = END_OUT_OF_STEPS;
}

SharedWord **memory_shadow(Block *block, uint64_t address)
{
    MemoryPage *page = page_at(block, NULL, address);
    return page == &block->memory->spare ? NULL : &page->shadow;
}

bool memory_is_in_bounds(const Block *block, const Thread *thread, uint64_t address)
{
    if (in_window(address, LOCAL_WINDOW))
        return address - LOCAL_WINDOW < thread->frame->base + thread->frame->function->frame_size;
    if (!in_window(address, SHARED_WINDOW))
        return address >= ARGUMENTS_BASE;
    const GArray *sizes = block->code->shared_sizes;
    const uint64_t slot = (address - SHARED_WINDOW) / SHARED_STRIDE;
    return slot < sizes->len && address % SHARED_STRIDE < g_array_index(sizes, uint64_t, slot);
}
