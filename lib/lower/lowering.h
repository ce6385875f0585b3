// Shared by the parts of a worker. Statements come from the tokens, so an error can never lose a branch or a
// jump. Expressions come from libclang's AST and, where that has none or a damaged one, from the tokens too.
// A worker ends without freeing anything.
#pragma once

#include "lib/lower/libclang.h"
#include "lib/lower/workers.h"

typedef struct {
    size_t size, used;
    const char *failure;
    Module module;
} Arena;

typedef struct {
    const ParseJob *job;
    const Stream *stream;
    Arena *arena;
    const Slice *slice;
    const Index *index;
    CXTranslationUnit ast;
    CXFile main_file, stub_file;
    GArray *errors;              // uint32_t: the pieces at which errors were reported, ascending
    GPtrArray *entries;          // Entry *, in order
    GHashTable *declarations;    // the piece of a function's name -> Declaration *
    GHashTable *by_name;         // name -> GPtrArray of Entry *
    GHashTable *functions[2];    // CXCursor * -> Function *, by Function.is_unsure
    GHashTable *by_body;         // the piece of a function's `{` -> Entry *
    GHashTable *stubbed;         // names
    GHashTable *types;           // by their text: the names of classes and aliases
    GHashTable *holders;         // those whose objects may run code on a path unnamed
    GPtrArray *nameless_callees; // Item *: the operators, `begin`, `end` and `get` that may lead to a site
    GHashTable *bases;           // the names in lists of base classes, and NULL if any class may be one
    GHashTable *overlapping;     // names of fields that one object may have twice
    GHashTable *pointers;        // the piece that names a template's function parameter -> Declaration *
    GHashTable *destroyed; // the pieces that name the type of a local whose destructor's call has a node
    bool trusts_const;     // the text has no `mutable` member and no const_cast
    bool *claimed;         // for each piece, whether some node accounts for it
    GQueue waiting;        // Entry * with a Function to fill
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
    GHashTable *cursors;                 // first piece -> CXCursor * of each full expression and declaration
    GHashTable *indices;                 // the piece that declares a variable -> its index
    GArray *variables;                   // Variable
    GArray *scope;                       // int: the variables in sight, innermost last
    GHashTable *constants;               // first piece -> last, of each name of a constant; made on demand
    GHashTable *unsteady, *named_unseen; // see ItemFacts
    int elsewhere; // not 0 while the text at hand is a default, which sees none of the variables
    int depth;
    GHashTable *constructed; // what the default at hand is known to construct; may be NULL
} Lowering;

// unit.c
void lower_unit(const ParseJob *job, Arena *arena);
Function *function_for(Parse *parse, CXCursor definition, bool is_unsure);

// parse.c
bool parse_stream(Parse *parse, const char *stubs);
// NULL unless diagnostic `index` is an error in the project's text.
char *error_at(const Parse *parse, unsigned index, uint32_t *piece);
bool has_error(const Parse *parse, uint32_t first, uint32_t last);
// The piece at which a cursor is located, or NOWHERE if it is outside the project's text.
uint32_t cursor_piece(const Parse *parse, CXCursor cursor);
bool cursor_range(const Parse *parse, CXCursor cursor, uint32_t *first, uint32_t *last);
bool cursor_is_stub(const Parse *parse, CXCursor cursor);
Type type_from(CXType written);

// library.c
char *library_text(const Slice *slice);

// stubs.c
// True if another parse with them may save something.
bool add_stubs(Parse *parse, GString *stubs);
void mark_guesses(Parse *parse);

// declarations.c
void collect_declarations(Parse *parse);
Declaration *declaration_new(Parse *parse, uint32_t first, uint32_t at, CXCursor cursor);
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
// Whether the type with which the name is declared, or one of its fields, may be another in another build: a
// reference, for instance, or of floating point.
bool has_other_type_in_other_builds(const Lowering *l, uint32_t name);

static inline unsigned marks_of_other_types(const Lowering *l)
{
    return MARK_UNSURE | (l->function->is_unsure ? MARK_PARAMETER : 0);
}

bool is_written_later(const Lowering *l, uint32_t name);
int variable_declare(Lowering *l, uint32_t at, Type type);
// One that the source does not have.
int variable_add_hidden(Lowering *l, Type type);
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

// aggregates.c
Node *lower_list(Lowering *l, CXType type, Node *list);
// If the NODE_INDEX reads a constant array of integers, gives each element a hidden variable.
void track_elements(Lowering *l, Node *element);
// These give NULL where they know no more than that anything may be there.
// Such text has no effect, and means the same in the function at hand as in its class.
bool is_thread_arithmetic(const Stream *stream, uint32_t first, uint32_t last);
Node *lower_member_defaults(Lowering *l, CXType type, uint32_t first, uint32_t last);
Node *lower_binding(Lowering *l, CXCursor declaration, uint32_t first, uint32_t last);

// uses.c
// Whether the code below `cursor` does nothing with the variable but read numbers or pointers out of it.
bool is_only_read(const Lowering *l, CXCursor cursor, const Variable *variable);
void find_lent_parameters(Function *function);
void find_integral_parameters(const Parse *parse, Function *function);

// calls.c
// Whether a marked type is spelled in it, or in the declaration of something that it names.
bool has_unsure_type(const Lowering *l, const Node *argument);
Node *lower_call(Lowering *l, CXCursor cursor, uint32_t first, uint32_t last);
Node *lower_function_name(Lowering *l, CXCursor referenced, uint32_t at);
Node *lower_lambda(Lowering *l, CXCursor cursor, uint32_t first, uint32_t last);
// An argument of `<<<>>>` other than the block, which may write to what a later launch reads.
void add_to_configuration(Lowering *l, Node *launch, Node *argument);
Node *dim3_of(Lowering *l, Node *arguments);

// A call by name in a member function may be to another member.
void imply_this(Lowering *l, Node *call);
Node *as_library_call(Lowering *l, Node *node);
Node *this_object(Lowering *l, uint32_t at);

// implied.c

void find_holders(Parse *parse);
bool type_may_call_back(const Lowering *l, CXType type);
bool range_may_call_back(const Lowering *l, uint32_t first, uint32_t last);

// Adds to a call what it runs without spelling it.
void imply_defaults(Lowering *l, Node *node);
void imply_callbacks(Lowering *l, Node *node, bool has_such_argument);

// What an implicit or defaulted member of a class runs. `type` may be invalid; then the pieces name the
// class. NULL if none of it matters.
typedef enum { SPECIAL_DEFAULT, SPECIAL_COPY, SPECIAL_ASSIGN, SPECIAL_ANY_CONSTRUCTOR } Special;
Node *imply_special(Lowering *l, Special special, CXType type, uint32_t first, uint32_t last);

// What the constructor at hand runs for the members and bases that it does not name.
Node *imply_initialisers(Lowering *l);

// The members that a range-based `for` or a structured binding calls: those with one of these names.
Node *imply_by_syntax(Lowering *l, const char *names, uint32_t first, uint32_t last);

// The operators on a path that an expression with an error may mean, going by their symbols.
Node *imply_conversion(Lowering *l, const Node *cast);
Node *imply_operators(Lowering *l, uint32_t first, uint32_t last);
// A call of the function, as if at that piece; NULL if libclang has not seen it.
Node *imply_call(Lowering *l, const Item *function, uint32_t at);

// destructors.c
// What runs at the block's `close` for an object that the statement declares; NULL if nothing is known to.
Node *lower_destruction(Lowering *l, const Node *statement, uint32_t close);
void find_known_destructors(Parse *parse);

// spelling.c

void spell_array(Lowering *l, Node *node);
void spell_aggregate(Lowering *l, const Node *construction, Node *implied);

// For the base or the field in the pieces [first, last] of the class.
void spell_initialiser(Lowering *l, Node *call, const Item *constructor, const Item *class, uint32_t first,
                       uint32_t last);

// names.c

void find_overlapping_fields(Parse *parse);
// Whether it may not hold what was last stored under its name.
bool field_may_overlap(const Parse *parse, CXCursor field, const char *name);
// Whether an object of the type may be only a part of another.
bool may_be_base(const Parse *parse, CXType type);
void bind_template_arguments(Parse *parse);

// The pointer that a call by this name goes through, if it is a template's parameter; else NULL.
Declaration *pointer_named(const Lowering *l, uint32_t name);
void find_strays(Parse *parse);

// Whether nothing that we have declares the name, so that it may be a macro.
bool is_unknown_name(const Lowering *l, uint32_t at);

// fallback.c
// Of the name that a declaration which starts at `first` declares.
Type type_of_tokens(const Stream *stream, uint32_t first, uint32_t name);
// Of a binary operator or an assignment: a stream's `>>` writes to its operand, and a factor may be a
// fraction.
void distrust_operands(Lowering *l, Node *node);
Node *thread_node(Lowering *l, uint32_t first);
Node *lower_tokens(Lowering *l, uint32_t first, uint32_t end);

// Whether the pieces hold a fold expression.
bool has_fold(const Stream *stream, uint32_t first, uint32_t end);
