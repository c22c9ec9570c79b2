/* SARIF 2.1.0. A binary has no lines, so a result has its file as the physical location, and its kernel as
 * the logical one. */
#include "check/render/render.h"

#include <ctype.h>

enum { LONGEST_NAME = 400 };

static json_t *uri_of(const char *path)
{
    struct offcut_buf uri = { 0 };
    offcut_buf_add_text(&uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        offcut_buf_printf(&uri, (*at < 128 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    json_t *value = uri.failed ? NULL : json_string(offcut_buf_text(&uri));
    offcut_buf_free(&uri);
    return value;
}

/* In a message, brackets would make a link, and braces a placeholder. */
static json_t *message_of(const struct offcut_check *check, const struct offcut_finding *finding)
{
    struct offcut_buf line = { 0 }, text = { 0 };
    offcut_render_finding(check, finding, LONGEST_NAME, &line);
    offcut_buf_printf(&text, "%s: ", offcut_rules[finding->rule].title);
    for (const char *at = offcut_buf_text(&line); *at; at++) {
        if (*at == '[' || *at == ']')
            offcut_buf_add_char(&text, '\\');
        else if (*at == '{' || *at == '}')
            offcut_buf_add_char(&text, *at);
        offcut_buf_add_char(&text, *at);
    }
    json_t *value = line.failed || text.failed ? NULL : offcut_json_span(offcut_buf_span(&text));
    offcut_buf_free(&line);
    offcut_buf_free(&text);
    return value;
}

static json_t *result_json(const struct offcut_check *check, const struct offcut_finding *finding)
{
    const struct offcut_location *location = &finding->location;
    json_t *kernels =
        location->name == OFFCUT_NONE
            ? json_array()
            : json_pack("[{so so ss}]", "fullyQualifiedName",
                        offcut_json_text(offcut_check_readable(check, location->name)), "decoratedName",
                        offcut_json_text(offcut_check_name(check, location->name)), "kind", "function");
    json_t *place = json_pack("{s{so}}", "artifactLocation", "uri", uri_of(location->path));
    if (place && location->bundle != OFFCUT_NONE)
        (void)json_object_set_new(place, "region",
                                  json_pack("{sI}", "byteOffset", (json_int_t)location->offset));
    return json_pack("{ss si ss s{so} s[{so so}] s{so}}", "ruleId", offcut_rules[finding->rule].id,
                     "ruleIndex", (int)finding->rule, "level",
                     offcut_severity_name(offcut_check_severity(check, finding->rule)), "message", "text",
                     message_of(check, finding), "locations", "physicalLocation", place, "logicalLocations",
                     kernels, "properties", "architecture", offcut_json_text(location->target));
}

void offcut_render_sarif(const struct offcut_check *check, struct offcut_buf *out)
{
    offcut_buf_add_text(out,
                        "{\"$schema\": \"https://json.schemastore.org/sarif-2.1.0.json\", \"version\": "
                        "\"2.1.0\", \"runs\": [{\n"
                        "\"tool\": {\"driver\": {\"name\": \"offcut-check\", \"version\": \"" OFFCUT_VERSION
                        "\", \"rules\": [");
    for (size_t i = 0; i < OFFCUT_RULE_COUNT; i++) {
        const struct offcut_rule_text *rule = &offcut_rules[i];
        offcut_render_value(i ? ",\n  " : "\n  ",
                            json_pack("{ss s{ss} s{ss} s{ss}}", "id", rule->id, "shortDescription", "text",
                                      rule->title, "help", "text", rule->advice, "defaultConfiguration",
                                      "level", offcut_severity_name(rule->severity)),
                            out);
    }
    offcut_buf_add_text(out, "]}},\n\"results\": [");
    for (size_t i = 0; i < check->finding_count; i++)
        offcut_render_value(i ? ",\n  " : "\n  ", result_json(check, &check->findings[i]), out);
    offcut_buf_add_text(out, "]\n}]}\n");
}
