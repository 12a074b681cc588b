// Reads protobuf's text format into any message, led by its descriptor.
//
//   field = name [":"] (value | "[" [value {"," value}] "]") ["," | ";"]
//   value = scalar | "{" {field} "}" | "<" {field} ">"
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "formats/proto_field.h"
#include "formats/scanner.h"

typedef struct {
  Scanner scanner; // first, so that it leads back here
  ParseBudget budget;
} Reader;

static void read_fields(Scanner *scanner, ProtobufCMessage *message, int closer, int depth);

// The two's complement of an integer in [-most - 1, most], or in [0, most].
static uint64_t read_integer(Scanner *scanner, bool is_signed, uint64_t most) {
  bool negative = scan_accept(scanner, '-');
  if (!negative)
    scan_accept(scanner, '+');
  Word word = scan_word(scanner);
  char *end;
  errno = 0;
  uint64_t magnitude = strtoull(word.text, &end, 0);
  if (end == word.text || *end)
    scan_fail_expecting(scanner, "an integer");
  if (errno || magnitude > (!negative ? most : is_signed ? most + 1 : 0))
    scan_fail(scanner, "%s%s is out of range for this field", negative ? "-" : "", word.text);
  return negative ? 0 - magnitude : magnitude;
}

static double read_real(Scanner *scanner) {
  bool negative = scan_accept(scanner, '-');
  if (!negative)
    scan_accept(scanner, '+');
  Word word = scan_word(scanner);
  char *end;
  double magnitude = strtod(word.text, &end);
  if (end == word.text || (*end && strcasecmp(end, "f") != 0))
    scan_fail_expecting(scanner, "a number");
  return negative ? -magnitude : magnitude;
}

static bool read_bool(Scanner *scanner) {
  static const char *const spellings[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
  Word word = scan_word(scanner);
  for (int i = 0; i < COUNT_OF(spellings); i++)
    if (string_equal(word.text, spellings[i]))
      return i % 2;
  scan_fail_expecting(scanner, "true or false");
}

static int32_t read_enum(Scanner *scanner, const ProtobufCEnumDescriptor *type) {
  int first = scan_peek(scanner);
  if (first == '-' || (first >= '0' && first <= '9'))
    return (int32_t)read_integer(scanner, true, INT32_MAX);
  Word word = scan_word(scanner);
  if (!*word.text)
    scan_fail_expecting(scanner, format(scanner->ctx, "a name such as %s", type->values[1].name));
  const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value_by_name(type, word.text);
  if (value)
    return value->value;
  Strings names = {0};
  for (unsigned i = 0; i < type->n_values; i++)
    PUSH(scanner->ctx, &names, type->values[i].name);
  scan_fail(scanner, "'%s' is not a %s%s", word.text, type->short_name,
            suggest(scanner->ctx, word.text, names.items, names.count));
}

static char *read_c_string(Scanner *scanner) {
  Bytes bytes = scan_string(scanner);
  if (memchr(bytes.data, 0, bytes.size))
    scan_fail(scanner, "this string may not hold a NUL character");
  return (char *)bytes.data;
}

static void read_scalar(Scanner *scanner, const FieldType *field, void *value) {
  switch (field->type) {
  case PROTOBUF_C_TYPE_INT32:
  case PROTOBUF_C_TYPE_SINT32:
  case PROTOBUF_C_TYPE_SFIXED32:
    *(int32_t *)value = (int32_t)read_integer(scanner, true, INT32_MAX);
    break;
  case PROTOBUF_C_TYPE_INT64:
  case PROTOBUF_C_TYPE_SINT64:
  case PROTOBUF_C_TYPE_SFIXED64:
    *(int64_t *)value = (int64_t)read_integer(scanner, true, INT64_MAX);
    break;
  case PROTOBUF_C_TYPE_UINT32:
  case PROTOBUF_C_TYPE_FIXED32:
    *(uint32_t *)value = (uint32_t)read_integer(scanner, false, UINT32_MAX);
    break;
  case PROTOBUF_C_TYPE_UINT64:
  case PROTOBUF_C_TYPE_FIXED64:
    *(uint64_t *)value = read_integer(scanner, false, UINT64_MAX);
    break;
  case PROTOBUF_C_TYPE_FLOAT:
    *(float *)value = (float)read_real(scanner);
    break;
  case PROTOBUF_C_TYPE_DOUBLE:
    *(double *)value = read_real(scanner);
    break;
  case PROTOBUF_C_TYPE_BOOL:
    *(protobuf_c_boolean *)value = read_bool(scanner);
    break;
  case PROTOBUF_C_TYPE_ENUM:
    *(int32_t *)value = read_enum(scanner, field->descriptor);
    break;
  case PROTOBUF_C_TYPE_STRING:
    *(char **)value = read_c_string(scanner);
    break;
  default: {
    Bytes bytes = scan_string(scanner);
    *(ProtobufCBinaryData *)value = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
  }
  }
}

static void read_message(Scanner *scanner, ProtobufCMessage *message, int depth) {
  bool angled = scan_accept(scanner, '<');
  if (!angled)
    scan_expect(scanner, '{');
  if (depth > MAX_MESSAGE_DEPTH)
    scan_fail(scanner, "messages nest more than %d deep", MAX_MESSAGE_DEPTH);
  read_fields(scanner, message, angled ? '>' : '}', depth);
}

static void read_value(Scanner *scanner, ProtobufCMessage *message, const FieldType *field,
                       int depth) {
  parse_budget_check(&((Reader *)scanner)->budget);
  void *value = field_add(scanner->ctx, message, field);
  if (field->type != PROTOBUF_C_TYPE_MESSAGE) {
    read_scalar(scanner, field, value);
    return;
  }
  ProtobufCMessage **child = (ProtobufCMessage **)value;
  if (!*child)
    *child = proto_new(scanner->ctx, field->descriptor);
  read_message(scanner, *child, depth + 1);
}

static void skip_message(Scanner *scanner) {
  size_t open = 0;
  do {
    int c = scan_peek(scanner);
    if (c == SCAN_END || (open == 0 && c != '{' && c != '<'))
      scan_fail_expecting(scanner, "a whole message");
    if (c == '"' || c == '\'')
      scan_string(scanner);
    else
      scanner->at++;
    open += c == '{' || c == '<';
    open -= c == '}' || c == '>';
  } while (open);
}

// An Any may be spelt out: [type.googleapis.com/NAME] { ... }. The only kind that means anything
// to us lists a SavedModel's assets; the rest are private to Python libraries.
static void read_any(Scanner *scanner, AnyProto *any, int depth) {
  Text url = text_new(scanner->ctx);
  do {
    Word part = scan_word(scanner);
    text_printf(&url, "%s%s", url.size ? "/" : "", part.text);
  } while (scan_accept(scanner, '/'));
  scan_expect(scanner, ']');
  scan_accept(scanner, ':');
  any->type_url = string_from(scanner->ctx, text_string(&url), url.size);
  if (!ends_with(any->type_url, "/tensorflow.AssetFileDef")) {
    skip_message(scanner);
    return;
  }
  ProtobufCMessage *asset = proto_new(scanner->ctx, &asset_file_def__descriptor);
  read_message(scanner, asset, depth + 1);
  Bytes bytes = proto_to_binary(scanner->ctx, asset);
  any->value = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

static const FieldType *read_field_name(Scanner *scanner, const MessageType *type, int closer) {
  Word word = scan_word(scanner);
  if (!*word.text)
    scan_fail_expecting(scanner, closer == SCAN_END
                                     ? "a field's name"
                                     : format(scanner->ctx, "a field's name or '%c'", closer));
  const FieldType *field = protobuf_c_message_descriptor_get_field_by_name(type, word.text);
  if (field)
    return field;
  Strings names = {0};
  for (unsigned i = 0; i < type->n_fields; i++)
    PUSH(scanner->ctx, &names, type->fields[i].name);
  scan_fail(scanner, "there is no field '%s' here%s", word.text,
            suggest(scanner->ctx, word.text, names.items, names.count));
}

// `seen` has a bit for each field of this pair of braces. A message that comes again is merged,
// as when two files are joined, but a second scalar, or a second of a oneof, is ambiguous.
static void check_once(const Scanner *scanner, const MessageType *type, const FieldType *field,
                       uint64_t *seen) {
  assert(type->n_fields <= 64);
  bool in_oneof = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
  if (field_is_repeated(field) || (field->type == PROTOBUF_C_TYPE_MESSAGE && !in_oneof))
    return;
  for (unsigned i = 0; i < type->n_fields; i++)
    if ((*seen >> i & 1) && type->fields[i].offset == field->offset)
      scan_fail(scanner, "'%s' cannot follow '%s': there is room for one value only", field->name,
                type->fields[i].name);
  *seen |= (uint64_t)1 << (field - type->fields);
}

static void read_field(Scanner *scanner, ProtobufCMessage *message, const FieldType *field,
                       int depth) {
  if (field->type == PROTOBUF_C_TYPE_MESSAGE)
    scan_accept(scanner, ':');
  else
    scan_expect(scanner, ':');
  if (!field_is_repeated(field) || !scan_accept(scanner, '[')) {
    read_value(scanner, message, field, depth);
    return;
  }
  while (scan_peek(scanner) != ']') {
    read_value(scanner, message, field, depth);
    if (!scan_accept(scanner, ','))
      break;
  }
  scan_expect(scanner, ']');
}

static void read_fields(Scanner *scanner, ProtobufCMessage *message, int closer, int depth) {
  const MessageType *type = message->descriptor;
  for (uint64_t seen = 0; scan_peek(scanner) != closer;) {
    if (type == &any_proto__descriptor && scan_accept(scanner, '[')) {
      read_any(scanner, (AnyProto *)message, depth);
    } else {
      const FieldType *field = read_field_name(scanner, type, closer);
      check_once(scanner, type, field, &seen);
      read_field(scanner, message, field, depth);
    }
    if (!scan_accept(scanner, ','))
      scan_accept(scanner, ';');
  }
  scanner->at += closer != SCAN_END;
}

void *proto_parse_text(Context *ctx, const MessageType *type, Bytes bytes) {
  Reader reader = {scanner_new(ctx, bytes), parse_budget(ctx, bytes)};
  ProtobufCMessage *message = proto_new(ctx, type);
  read_fields(&reader.scanner, message, SCAN_END, 0);
  return message;
}

// The tags and sizes of the binary form soon include a control character, which text never has.
bool proto_is_text(Bytes bytes) {
  enum { SAMPLE = 4096 };
  if (is_utf16(bytes))
    return true;
  for (size_t i = 0; i < bytes.size && i < SAMPLE; i++)
    if (bytes.data[i] < '\t' || (bytes.data[i] > '\r' && bytes.data[i] < ' '))
      return false;
  // A long name can fill the sample, but the size before it is then no character.
  return !(bytes.size > SAMPLE && bytes.data[0] == '\n' && bytes.data[1] >= 0x80);
}

const char *proto_first_field(Context *ctx, Bytes text) {
  Scanner scanner = scanner_new(ctx, text);
  Word word = scan_word(&scanner);
  return format(ctx, "%s", word.text);
}
