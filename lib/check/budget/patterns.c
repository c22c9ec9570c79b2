/* A pattern with no wildcard is looked up. The others form a trie, which is run over the text as an
 * automaton: its states are the nodes whose path matches what has been read, and the node of a star stays
 * among them. Patterns that start alike share their work, and one that has failed costs nothing more. */
#include "check/budget/patterns.h"

#include "base/buf.h"

#include <stdlib.h>

/* Node 0 is the root, so as a link 0 means none. */
struct offcut_pattern_node {
    uint64_t step;           /* the latest in which it became a state */
    uint32_t star, any;      /* the children for the wildcards */
    uint32_t child, sibling; /* the list of those for other bytes */
    uint32_t number;         /* of the pattern that ends here, or OFFCUT_NONE */
    char byte;
};

/* Makes room for more nodes, and for two sets of states. */
static bool reserve(struct offcut_patterns *patterns, size_t more)
{
    size_t needed = patterns->node_count + more;
    struct offcut_pattern_node *nodes =
        needed < OFFCUT_NONE ? offcut_grow(patterns->nodes, &patterns->node_capacity, needed, sizeof *nodes)
                             : NULL;
    if (!nodes)
        return false;
    patterns->nodes = nodes;
    uint32_t *states = offcut_grow(patterns->states, &patterns->state_capacity, 2 * needed, sizeof *states);
    if (states)
        patterns->states = states;
    return states != NULL;
}

static uint32_t add_node(struct offcut_patterns *patterns, char byte)
{
    patterns->nodes[patterns->node_count] =
        (struct offcut_pattern_node){ .number = OFFCUT_NONE, .byte = byte };
    return (uint32_t)patterns->node_count++;
}

/* Where the link to the child for a plain byte is, or would be. */
static uint32_t *link_for(struct offcut_pattern_node *nodes, uint32_t parent, char byte)
{
    uint32_t *link = &nodes[parent].child;
    while (*link && nodes[*link].byte != byte)
        link = &nodes[*link].sibling;
    return link;
}

uint32_t offcut_patterns_add(struct offcut_patterns *patterns, const char *pattern)
{
    if (!strpbrk(pattern, "*?")) {
        struct offcut_span key = offcut_span_of(pattern);
        uint32_t number = offcut_map_get(&patterns->exact, key);
        return number == OFFCUT_NONE && offcut_map_put(&patterns->exact, key, patterns->count)
                   ? patterns->count++
                   : number;
    }
    if (!reserve(patterns, strlen(pattern) + 1))
        return OFFCUT_NONE;
    struct offcut_pattern_node *nodes = patterns->nodes;
    uint32_t at = patterns->node_count ? 0 : add_node(patterns, '\0');
    for (; *pattern; pattern++) {
        if (*pattern == '*' && nodes[at].byte == '*')
            continue;
        uint32_t *link = *pattern == '*'   ? &nodes[at].star
                         : *pattern == '?' ? &nodes[at].any
                                           : link_for(nodes, at, *pattern);
        if (!*link)
            *link = add_node(patterns, *pattern);
        at = *link;
    }
    if (nodes[at].number == OFFCUT_NONE)
        nodes[at].number = patterns->count++;
    return nodes[at].number;
}

struct states {
    uint32_t *items;
    size_t count;
};

/* A star may match nothing, so its node is entered with its parent. */
static void enter(struct offcut_patterns *patterns, uint32_t node, struct states *states)
{
    for (; node && patterns->nodes[node].step != patterns->step; node = patterns->nodes[node].star) {
        patterns->nodes[node].step = patterns->step;
        states->items[states->count++] = node;
    }
}

void offcut_patterns_match(struct offcut_patterns *patterns, struct offcut_span text,
                           void (*visit)(void *context, uint32_t number), void *context)
{
    uint32_t exact = offcut_map_get(&patterns->exact, text);
    if (exact != OFFCUT_NONE)
        visit(context, exact);
    if (!patterns->node_count)
        return;
    struct offcut_pattern_node *nodes = patterns->nodes;
    struct states now = { patterns->states, 1 }, next = { patterns->states + patterns->node_count, 0 };
    now.items[0] = 0;
    patterns->step++;
    enter(patterns, nodes->star, &now);
    for (size_t at = 0; at < text.size && now.count; at++) {
        patterns->step++;
        for (size_t i = 0; i < now.count; i++) {
            uint32_t node = now.items[i];
            if (nodes[node].byte == '*')
                enter(patterns, node, &next);
            enter(patterns, nodes[node].any, &next);
            enter(patterns, *link_for(nodes, node, text.data[at]), &next);
        }
        struct states spent = { now.items, 0 };
        now = next;
        next = spent;
    }
    for (size_t i = 0; i < now.count; i++)
        if (nodes[now.items[i]].number != OFFCUT_NONE)
            visit(context, nodes[now.items[i]].number);
}

void offcut_patterns_free(struct offcut_patterns *patterns)
{
    offcut_map_free(&patterns->exact);
    free(patterns->nodes);
    free(patterns->states);
    *patterns = (struct offcut_patterns){ 0 };
}
