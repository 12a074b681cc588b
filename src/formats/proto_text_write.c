// Writes any message in protobuf's text format, laid out as TensorFlow does.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/proto_field.h"

enum { FLUSH_FROM_BYTES = 1 << 16 };

typedef struct {
  Text text;
  Output *output; // null to keep all of the text
  size_t unknown_fields;
} Writer;

static void flush_from(Writer *writer, size_t size) {
  if (writer->output && writer->text.size >= size) {
    output_write(writer->output, writer->text.data, writer->text.size);
    writer->text.size = 0;
  }
}

static void write_quoted(Writer *writer, const uint8_t *bytes, size_t size) {
  static const char special[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
  text_puts(&writer->text, "\"");
  for (size_t i = 0; i < size; i++) {
    uint8_t c = bytes[i];
    const char *known = memchr(special, c, sizeof special - 1);
    if (known)
      text_append(&writer->text, (char[]){'\\', letters[known - special]}, 2);
    else if (c >= ' ' && c <= '~')
      text_append(&writer->text, &c, 1);
    else
      text_append(&writer->text, (uint8_t[]){'\\', '0' + c / 64, '0' + c / 8 % 8, '0' + c % 8}, 4);
    flush_from(writer, FLUSH_FROM_BYTES);
  }
  text_puts(&writer->text, "\"");
}

// With the fewest digits that read back as the same number.
static void write_real(Text *text, double value, bool is_single) {
  char digits[32] = "nan";
  for (int precision = is_single ? 6 : 15; !isnan(value); precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, value);
    double back = strtod(digits, NULL);
    if ((is_single ? (float)back : back) == value)
      break;
  }
  text_puts(text, digits);
}

static void write_enum(Text *text, const ProtobufCEnumDescriptor *type, int32_t number) {
  const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
  if (value)
    text_puts(text, value->name);
  else
    text_printf(text, "%" PRId32, number);
}

static void write_scalar(Writer *writer, const FieldType *field, const void *value) {
  Text *text = &writer->text;
  switch (field->type) {
  case PROTOBUF_C_TYPE_INT32:
  case PROTOBUF_C_TYPE_SINT32:
  case PROTOBUF_C_TYPE_SFIXED32:
    text_printf(text, "%" PRId32, *(const int32_t *)value);
    break;
  case PROTOBUF_C_TYPE_INT64:
  case PROTOBUF_C_TYPE_SINT64:
  case PROTOBUF_C_TYPE_SFIXED64:
    text_printf(text, "%" PRId64, *(const int64_t *)value);
    break;
  case PROTOBUF_C_TYPE_UINT32:
  case PROTOBUF_C_TYPE_FIXED32:
    text_printf(text, "%" PRIu32, *(const uint32_t *)value);
    break;
  case PROTOBUF_C_TYPE_UINT64:
  case PROTOBUF_C_TYPE_FIXED64:
    text_printf(text, "%" PRIu64, *(const uint64_t *)value);
    break;
  case PROTOBUF_C_TYPE_FLOAT:
    write_real(text, *(const float *)value, true);
    break;
  case PROTOBUF_C_TYPE_DOUBLE:
    write_real(text, *(const double *)value, false);
    break;
  case PROTOBUF_C_TYPE_BOOL:
    text_puts(text, *(const protobuf_c_boolean *)value ? "true" : "false");
    break;
  case PROTOBUF_C_TYPE_ENUM:
    write_enum(text, field->descriptor, *(const int32_t *)value);
    break;
  case PROTOBUF_C_TYPE_STRING:
    write_quoted(writer, *(const uint8_t *const *)value, strlen(*(const char *const *)value));
    break;
  default: {
    const ProtobufCBinaryData *bytes = value;
    write_quoted(writer, bytes->data, bytes->len);
  }
  }
}

static void write_fields(Writer *writer, const ProtobufCMessage *message, int indent) {
  const MessageType *type = message->descriptor;
  writer->unknown_fields += message->n_unknown_fields;
  for (unsigned f = 0; f < type->n_fields; f++) {
    const FieldType *field = &type->fields[f];
    for (size_t i = 0, count = field_count(message, field); i < count; i++) {
      const void *value = field_value(message, field, i);
      if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        text_printf(&writer->text, "%*s%s {\n", indent, "", field->name);
        write_fields(writer, *(const ProtobufCMessage *const *)value, indent + 2);
        text_printf(&writer->text, "%*s}\n", indent, "");
      } else {
        text_printf(&writer->text, "%*s%s: ", indent, "", field->name);
        write_scalar(writer, field, value);
        text_puts(&writer->text, "\n");
      }
      flush_from(writer, FLUSH_FROM_BYTES);
    }
  }
}

static Text write_message(Context *ctx, Output *output, const void *message) {
  Writer writer = {.text = text_new(ctx), .output = output};
  write_fields(&writer, message, 0);
  flush_from(&writer, 1);
  if (writer.unknown_fields)
    warn(ctx, "text leaves out %zu fields whose names are not known; the binary form keeps them",
         writer.unknown_fields);
  return writer.text;
}

Bytes proto_to_text(Context *ctx, const void *message) {
  Text text = write_message(ctx, NULL, message);
  return (Bytes){(const uint8_t *)text_string(&text), text.size};
}

void proto_write_text(Context *ctx, Output *output, const void *message) {
  write_message(ctx, output, message);
}
