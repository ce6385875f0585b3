// Shared by the parts of a worker. Statements come from the tokens, so an error can never lose a branch or a
// jump. Expressions come from libclang's AST and, where that has none or a damaged one, from the tokens too.
// A worker ends without freeing anything.
#pragma once

#include "lib/lower/frontend.h"
#include "lib/lower/libclang.h"

typedef struct {
    size_t size, used;
    const char *failure;
    int library; // a descriptor of the precompiled headers, or -1
    Module module;
} Arena;

typedef struct {
    const Job *job;
    const Stream *stream;
    Arena *arena;
    CXTranslationUnit ast;
    CXFile main_file, stub_file;
    GArray *errors;           // uint32_t: the pieces at which errors were reported, ascending
    GPtrArray *entries;       // Entry *, in order
    GHashTable *declarations; // the piece of a function's name -> Declaration *
    GHashTable *by_name;      // name -> GPtrArray of Entry *
    GHashTable *functions;    // CXCursor * -> Function *
    GHashTable *relevant;     // names of the functions that may lead to a site
    GQueue waiting;           // Entry * with a Function to fill
    Function **last_function;
} Parse;

typedef struct {
    CXCursor cursor; // null for a function that libclang lost
    Declaration *declaration;
    Function *function;
    bool relevant;
} Entry;

// The state of lowering one function.
typedef struct {
    Parse *parse;
    const Stream *stream;
    Function *function;
    CXCursor cursor;
    GHashTable *cursors;   // first piece -> CXCursor * of each full expression and declaration
    GHashTable *indices;   // the piece that declares a variable -> its index
    GArray *variables;     // Variable
    GArray *scope;         // int: the variables in sight, innermost last
    GHashTable *constants; // first piece -> last, of each name of a constant; made on demand
    int depth;
} Lowering;

// unit.c
void lower_unit(const Job *job, Arena *arena);
Function *function_for(Parse *parse, CXCursor definition);

// parse.c
// Writes the prelude and the common headers of the C++ library, precompiled.
bool precompile_library(int descriptor);
bool parse_stream(Parse *parse, const char *stubs);
bool add_stubs(Parse *parse, GString *stubs);
bool has_error(const Parse *parse, uint32_t first, uint32_t last);
// The piece at which a cursor is located, or NOWHERE if it is outside the project's text.
uint32_t cursor_piece(const Parse *parse, CXCursor cursor);
bool cursor_range(const Parse *parse, CXCursor cursor, uint32_t *first, uint32_t *last);
bool cursor_is_stub(const Parse *parse, CXCursor cursor);
Type type_from(CXType written);

// declarations.c
void collect_declarations(Parse *parse);
Declaration *declaration_for(Parse *parse, CXCursor function);
Declaration *lambda_declaration(Parse *parse, uint32_t first);
void describe_for_probe(Parse *parse, CXCursor cursor, Declaration *declaration);

// nodes.c
G_NORETURN void give_up(Parse *parse, const char *why);
void *arena_new(Parse *parse, size_t size);
const char *arena_text(Parse *parse, const char *text);
Node *node_new(Lowering *l, NodeKind kind, uint32_t first, uint32_t last);
Node *node_add(Lowering *l, Node *node, Node *kid);
Node *node_around(Lowering *l, NodeKind kind, Node *kid);
Node *call_new(Lowering *l, CallKind kind, uint32_t first, uint32_t last);
void descend(Lowering *l);
int variable_declare(Lowering *l, uint32_t at, Type type);
// 0 if no such variable is known.
int variable_declared_at(const Lowering *l, uint32_t at);
int variable_in_scope(const Lowering *l, const char *name);
Node *variable_node(Lowering *l, int index, uint32_t at);

// statements.c
void map_cursors(Lowering *l, CXCursor body);
Node *lower_block(Lowering *l, uint32_t open, uint32_t close);

// expressions.c
Node *lower_expression(Lowering *l, CXCursor cursor);
Node *lower_variable(Lowering *l, CXCursor declaration);
Node *lower_construction(Lowering *l, CXCursor cursor, CXType type);
// The expression or declaration in [first, end), by whichever means is sound.
Node *lower_range(Lowering *l, uint32_t first, uint32_t end);
Node *constant_of(Lowering *l, CXCursor cursor);
// Whether the AST has these pieces as the name of an enumerator, a template parameter or a dependent
// constant.
bool is_known_constant(Lowering *l, uint32_t first, uint32_t last);

// calls.c
Node *lower_call(Lowering *l, CXCursor cursor, uint32_t first, uint32_t last);
Node *lower_function_name(Lowering *l, CXCursor referenced, uint32_t at);
Node *lower_lambda(Lowering *l, CXCursor cursor, uint32_t first, uint32_t last);
Node *dim3_of(Lowering *l, Node *arguments);

// fallback.c
Node *lower_tokens(Lowering *l, uint32_t first, uint32_t end);
