#include "extract/syntax/lower_type.h"

enum { MOST_FIELDS = 256, MOST_LEVELS = 32 };

struct fields {
    CXCursor items[MOST_FIELDS];
    long count;
};

static const struct offcut_type *lower(struct offcut_lowering *l, CXType type, const char *text,
                                       unsigned level);

static enum CXVisitorResult note_field(CXCursor cursor, CXClientData data)
{
    struct fields *fields = data;
    if (fields->count < MOST_FIELDS)
        fields->items[fields->count] = cursor;
    fields->count++;
    return CXVisit_Continue;
}

static long round_up(long size, long alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* A field that is not aligned for its type cannot be loaded on every device. */
static void lower_fields(struct offcut_lowering *l, struct offcut_type *type, const struct fields *fields,
                         unsigned level)
{
    long end = 0, alignment = 1;
    bool plain = fields->count > 0;
    for (long i = 0; i < fields->count; i++) {
        CXCursor cursor = fields->items[i];
        const struct offcut_type *own =
            clang_Cursor_isBitField(cursor) ? NULL : lower(l, clang_getCursorType(cursor), NULL, level + 1);
        long offset = (long)clang_Cursor_getOffsetOfField(cursor) / 8;
        if (own && (offset % own->alignment || type->alignment < own->alignment))
            own = NULL;
        type->fields[i] =
            (struct offcut_field){ offcut_text_of(l->pool, clang_getCursorSpelling(cursor)), offset, own };
        plain &= own && own->plain && offset == round_up(end, own->alignment);
        if (own) {
            end = offset + own->size;
            alignment = own->alignment > alignment ? own->alignment : alignment;
        }
    }
    type->plain = plain && type->size == round_up(end, alignment);
    type->alignment = alignment;
}

static const struct offcut_type *lower_struct(struct offcut_lowering *l, CXType given, unsigned level)
{
    CXCursor declaration = clang_getCanonicalCursor(clang_getTypeDeclaration(given));
    const struct offcut_binding *known = offcut_bound(l->structs, declaration);
    if (known)
        return known->item;
    struct fields *fields = offcut_pool_get(l->pool, sizeof *fields);
    clang_Type_visitFields(given, note_field, fields);
    if (clang_getCursorKind(declaration) != CXCursor_StructDecl || clang_Type_getSizeOf(given) <= 0 ||
        fields->count > MOST_FIELDS)
        return NULL;
    struct offcut_type *type = offcut_pool_get(l->pool, sizeof *type);
    *type = (struct offcut_type){ .kind = TYPE_STRUCT,
                                  .size = (long)clang_Type_getSizeOf(given),
                                  .alignment = (long)clang_Type_getAlignOf(given),
                                  .count = fields->count,
                                  .fields = offcut_pool_get(l->pool,
                                                            (size_t)fields->count * sizeof *type->fields) };
    offcut_bind(l, &l->structs, declaration, type);
    lower_fields(l, type, fields, level);
    type->number = l->number++;
    struct offcut_type **link = &l->nest->structs;
    while (*link)
        link = &(*link)->next_struct;
    return *link = type;
}

static const char *element_text(struct offcut_lowering *l, const char *text)
{
    return text ? offcut_pool_printf(l->pool, "%s[0]", text) : NULL;
}

/* The size of a variable-length array is taken by sizeof, for the variables in its declaration may have
 * changed. */
static const struct offcut_type *lower_array(struct offcut_lowering *l, CXType given, const char *text,
                                             unsigned level)
{
    const struct offcut_type *element =
        lower(l, clang_getArrayElementType(given), element_text(l, text), level + 1);
    bool varies = given.kind == CXType_VariableArray || (element && element->size_from);
    if (!element || (varies && !text))
        return NULL;
    struct offcut_type *type = offcut_pool_get(l->pool, sizeof *type);
    *type = (struct offcut_type){ .kind = TYPE_ARRAY, .alignment = element->alignment, .element = element };
    if (varies) {
        const char *size = offcut_pool_printf(l->pool, "sizeof(%s)", text);
        type->size_from = offcut_lower_new_variable(l, size, offcut_type_integer(8, true), ROLE_INPUT);
        type->size_from->text = size;
        type->size_from->size_level = level + 1;
    } else if (given.kind == CXType_ConstantArray) {
        type->count = (long)clang_getArraySize(given);
        type->size = type->count * element->size;
        type->plain = element->plain && type->count > 0;
    }
    return type;
}

const struct offcut_type *offcut_lower_pointer_to(struct offcut_lowering *l, const struct offcut_type *type)
{
    struct offcut_type *pointer = offcut_pool_get(l->pool, sizeof *pointer);
    *pointer = (struct offcut_type){ .kind = TYPE_POINTER, .size = 8, .alignment = 8, .element = type };
    return pointer;
}

static const struct offcut_type *lower_number(struct offcut_lowering *l, CXType type, unsigned level)
{
    long size = (long)clang_Type_getSizeOf(type);
    switch (type.kind) {
    case CXType_Bool:
        return offcut_type_bool();
    case CXType_Char_U:
    case CXType_UChar:
    case CXType_UShort:
    case CXType_UInt:
    case CXType_ULong:
    case CXType_ULongLong:
        return offcut_type_integer(size, false);
    case CXType_Char_S:
    case CXType_SChar:
    case CXType_Short:
    case CXType_Int:
    case CXType_Long:
    case CXType_LongLong:
        return offcut_type_integer(size, true);
    case CXType_Float:
    case CXType_Double:
        return offcut_type_float(size);
    case CXType_Enum:
        return lower(l, clang_getEnumDeclIntegerType(clang_getTypeDeclaration(type)), NULL, level + 1);
    default:
        return NULL;
    }
}

static bool is_array(CXType type)
{
    return type.kind == CXType_ConstantArray || type.kind == CXType_VariableArray ||
           type.kind == CXType_IncompleteArray;
}

static const struct offcut_type *lower(struct offcut_lowering *l, CXType given, const char *text,
                                       unsigned level)
{
    CXType type = clang_getCanonicalType(given);
    if (level > MOST_LEVELS || clang_isVolatileQualifiedType(type))
        return NULL;
    if (is_array(type))
        return lower_array(l, type, text, level);
    if (type.kind == CXType_Pointer)
        return offcut_lower_pointer_to(
            l, lower(l, clang_getPointeeType(type), element_text(l, text), level + 1));
    return type.kind == CXType_Record ? lower_struct(l, type, level) : lower_number(l, type, level);
}

const struct offcut_type *offcut_lower_type(struct offcut_lowering *l, CXType type, const char *text)
{
    return lower(l, type, text, 0);
}

void offcut_lower_refuse_type(struct offcut_lowering *l, CXType type)
{
    offcut_lower_refuse(l, "uses the type '%s'", offcut_text_of(l->pool, clang_getTypeSpelling(type)));
}

const struct offcut_type *offcut_lower_declared_type(struct offcut_lowering *l, CXCursor declaration,
                                                     const char *text)
{
    CXType given = clang_getCursorType(declaration), canonical = clang_getCanonicalType(given);
    const struct offcut_type *type;
    if (clang_getCursorKind(declaration) == CXCursor_ParmDecl && is_array(canonical))
        type = clang_isVolatileQualifiedType(canonical)
                   ? NULL
                   : offcut_lower_pointer_to(
                         l, lower(l, clang_getArrayElementType(canonical), element_text(l, text), 1));
    else
        type = lower(l, given, text, 0);
    if (!type || (type->kind == TYPE_POINTER && !type->element))
        offcut_lower_refuse_type(l, given);
    return type;
}
