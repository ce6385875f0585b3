#include "lib/model/dump.h"

static const char *const kind_names[] = {
    [NODE_CONSTANT] = "constant",
    [NODE_UNIFORM] = "uniform",
    [NODE_VARYING] = "varying",
    [NODE_THREAD] = "thread",
    [NODE_UNARY] = "unary",
    [NODE_BINARY] = "binary",
    [NODE_CAST] = "cast",
    [NODE_ASSIGN] = "assign",
    [NODE_SEQUENCE] = "sequence",
    [NODE_LOGICAL] = "logical",
    [NODE_CHOICE] = "choice",
    [NODE_AGGREGATE] = "aggregate",
    [NODE_MEMBER] = "member",
    [NODE_LAMBDA] = "lambda",
    [NODE_ADDRESS] = "address",
    [NODE_CALL] = "call",
    [NODE_FUNCTION] = "function",
    [NODE_ASM] = "asm",
    [NODE_DECLARE] = "declare",
    [NODE_CLOBBER] = "clobber",
    [NODE_IMPLIED] = "implied",
    [NODE_VARIABLE] = "variable",
    [NODE_GLOBAL] = "global",
    [NODE_FIELD] = "field",
    [NODE_INDEX] = "index",
    [NODE_DEREFERENCE] = "dereference",
    [NODE_BLOCK] = "block",
    [NODE_EXPRESSION] = "expression",
    [NODE_IF] = "if",
    [NODE_LOOP] = "loop",
    [NODE_SWITCH] = "switch",
    [NODE_CASE] = "case",
    [NODE_LABEL] = "label",
    [NODE_BREAK] = "break",
    [NODE_CONTINUE] = "continue",
    [NODE_RETURN] = "return",
    [NODE_GOTO] = "goto",
    [NODE_OPAQUE] = "opaque",
};

char *dump_place(const Stream *stream, uint32_t piece)
{
    Span span = piece < stream->count ? visible_span(stream, piece, piece) : (Span){0};
    return span.file ? g_strdup_printf("%s:%d", span.file->path, source_position(span.file, span.offset).line)
                     : g_strdup("nowhere");
}

static void dump_node(const Function *function, const Node *node, int depth)
{
    if (!node)
        return;
    bool is_variable = node->kind == NODE_VARIABLE || node->kind == NODE_DECLARE;
    const char *name = is_variable ? function->variables[node->value].name : node->name;
    g_printerr("%*s%s %s", 2 * depth, "", kind_names[node->kind], name ? name : "");
    if (node->kind == NODE_CONSTANT || node->kind == NODE_THREAD)
        g_printerr(" %" G_GINT64_FORMAT, node->value);
    EACH (Function, target, node->call ? node->call->targets : NULL) {
        g_autofree char *place = dump_place(function_stream(target), target->declaration->at);
        g_printerr(" -> %s", place);
    }
    g_printerr("%s\n", node->call && node->call->is_open ? " -> unknown code" : "");
    if (node->call) {
        dump_node(function, node->call->object, depth + 1);
        dump_node(function, node->call->block, depth + 1);
        dump_node(function, node->call->implied, depth + 1);
    }
    EACH_CHILD (kid, node)
        dump_node(function, kid, depth + 1);
}

void dump_model(const Program *program)
{
    EACH (Routine, routine, dump_is_wanted("model") ? program->routines : NULL) {
        EACH (Function, function,
              routine->reaches_site || routine->declaration->on_path ? routine->functions : NULL) {
            const Stream *stream = function_stream(function);
            g_autofree char *place = dump_place(stream, function->declaration->at);
            g_printerr("function %s at %s in %s%s\n", function->declaration->name, place, stream->main->path,
                       function->is_pattern ? ", as written" : "");
            dump_node(function, function->initialisers, 1);
            dump_node(function, function->body, 1);
        }
    }
}
