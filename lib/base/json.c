#include "base/json.h"

#include "base/buf.h"

json_t *offcut_json_span(struct offcut_span text)
{
    json_t *string = json_stringn(text.size ? text.data : "", text.size);
    if (string)
        return string;
    struct offcut_buf mended = { 0 };
    for (size_t i = 0; i < text.size; i++) {
        if ((unsigned char)text.data[i] < 128)
            offcut_buf_add_char(&mended, text.data[i]);
        else
            offcut_buf_add_text(&mended, "\xef\xbf\xbd");
    }
    string = mended.failed ? NULL : json_stringn(offcut_buf_text(&mended), mended.size);
    offcut_buf_free(&mended);
    return string;
}

json_t *offcut_json_text(const char *text)
{
    return text ? offcut_json_span(offcut_span_of(text)) : json_null();
}
