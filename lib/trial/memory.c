// Memory is total: the first load of a byte that was never written takes its value from the inputs, which
// make one up if they have none. Pages exist once they are touched. In a probe each thread has its own, since
// a helper's references may well be to variables of its caller. Local memory lies in the frames.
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
    MemoryPage spare; // stands in once memory has run out, and outside the frames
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

static MemoryPage *page_in(Block *block, Memory *memory, PageKey key)
{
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
    if (memory == block->memory)
        initialize(block->code, page);
    g_hash_table_add(memory->pages, page);
    return *cached = page;
}

// Bytes that lie together.
typedef struct {
    uint8_t *bytes;
    Mark *marks;
    uint64_t count;
} Cells;

static Cells cells_in(MemoryPage *page, uint64_t address)
{
    const unsigned at = address % PAGE_BYTES;
    return (Cells){page->bytes + at, page->marks + at, PAGE_BYTES - at};
}

static inline Cells cells_at(Block *block, const Thread *thread, uint64_t address)
{
    if (!in_window(address, LOCAL_WINDOW)) {
        const bool is_own = !block->plan.entry->is_kernel && address >= REGIONS_BASE;
        const PageKey key = {address / PAGE_BYTES, is_own ? thread->number : EVERY_THREAD};
        return cells_in(page_in(block, block->memory, key), address);
    }
    const StackFrame *frame = call_frame_at(thread, address);
    if (!frame) {
        block->overran_variable = true;
        return cells_in(&block->memory->spare, 0);
    }
    const uint64_t at = address - LOCAL_WINDOW - frame->base;
    return (Cells){frame->bytes + at, frame->marks + at, frame->function->frame_size - at};
}

// Fills in byte `index` of a value at `address`.
static void take_input(Block *block, Cells cell, uint64_t address, unsigned index, Expected expected)
{
    const PageKey key = {(address + index) / PAGE_BYTES, EVERY_THREAD};
    const Cells given = cells_in(page_in(block, block->plan.inputs->memory, key), address + index);
    if (*given.marks == UNWRITTEN) {
        *given.bytes = input_at(&block->plan, address, expected) >> index * 8;
        // A made-up pointer stands for any real one, so what is computed from it is not in doubt.
        *given.marks = expected.type.bits == 64 && expected.usage & USED_AS_ADDRESS ? MARK_NONE : MARK_INPUT;
    }
    *cell.bytes = *given.bytes;
    *cell.marks = *given.marks;
}

static inline Cells next_cell(Block *block, const Thread *thread, Cells cells, uint64_t address)
{
    return cells.count > 1 ? (Cells){cells.bytes + 1, cells.marks + 1, cells.count - 1}
                           : cells_at(block, thread, address);
}

Datum memory_load(Block *block, const Thread *thread, uint64_t address, Expected expected)
{
    const unsigned size = CLAMP(expected.type.bits / 8, 1, 8);
    Cells cell = {0};
    uint64_t bits = 0;
    Mark mark = MARK_NONE;
    for (unsigned i = 0; i < size; i++) {
        cell = next_cell(block, thread, cell, address + i);
        if (*cell.marks == UNWRITTEN)
            take_input(block, cell, address, i, expected);
        bits |= (uint64_t)*cell.bytes << i * 8;
        mark = MAX(mark, *cell.marks);
    }
    return datum(bits, mark);
}

bool memory_store(Block *block, const Thread *thread, uint64_t address, unsigned size, Datum value)
{
    Cells cell = {0};
    bool changed = false;
    for (unsigned i = 0; i < size; i++) {
        cell = next_cell(block, thread, cell, address + i);
        changed |= *cell.marks == UNWRITTEN || *cell.bytes != (uint8_t)(value.bits >> i * 8);
        *cell.bytes = value.bits >> i * 8;
        *cell.marks = value.mark;
    }
    return changed;
}

SharedWord **memory_shadow(Block *block, uint64_t address)
{
    MemoryPage *page = page_in(block, block->memory, (PageKey){address / PAGE_BYTES, EVERY_THREAD});
    return page == &block->memory->spare ? NULL : &page->shadow;
}

bool memory_is_in_bounds(const Block *block, const Thread *thread, uint64_t address)
{
    if (in_window(address, LOCAL_WINDOW))
        return call_frame_at(thread, address);
    if (!in_window(address, SHARED_WINDOW))
        return address >= ARGUMENTS_BASE;
    const GArray *sizes = block->code->shared_sizes;
    const uint64_t slot = (address - SHARED_WINDOW) / SHARED_STRIDE;
    return slot < sizes->len && address % SHARED_STRIDE < g_array_index(sizes, uint64_t, slot);
}
