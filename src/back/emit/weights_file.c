// docs/generated-code.md has the format, and runtime/weights_file.h the check of its header.
//
// Whatever training changes is in the file, and the code is the same for any values: so the file
// also has the scales of quantised ports, and says which members of the state start from values.
#include "emit/weights_file.h"

#include <string.h>

#include "base/integer.h"
#include "base/sha256.h"
#include "emit/weights.h"

enum { FORMAT_VERSION = 1, DIGEST_DIGITS = 40 };

typedef struct {
  char magic[8];
  uint64_t version, file_bytes;
  char digest[DIGEST_DIGITS];
} Header;

_Static_assert(sizeof(Header) == WEIGHTS_HEADER_BYTES, "the header has no padding");

// In the order of weights_fault()'s results.
static const char *const ERRORS[] = {"no weights", "weights misaligned", "weights cut short",
                                     "not a weights file", "weights for other code"};

typedef struct {
  const char *name; // with its entry's prefix
  Quantization quantization;
} QuantizedPort;

typedef Array(QuantizedPort) QuantizedPorts;

static QuantizedPorts quantized_ports(const Unit *unit) {
  QuantizedPorts found = {0};
  for (int i = 0; i < unit->entries.count; i++) {
    const EntryPoint *entry = &unit->entries.items[i];
    const Arguments ports = entry_ports(unit, entry);
    for (int k = 0; k < ports.count; k++)
      if (ports.items[k]->port->quantization.scale != 0)
        PUSH(unit->ctx, &found,
             (QuantizedPort){format(unit->ctx, "%s%s", entry->prefix, ports.items[k]->name),
                             ports.items[k]->port->quantization});
  }
  return found;
}

static long long member_bytes(const Argument *member) {
  return (long long)tensor_bytes(member->port->dtype, &member->port->shape);
}

void weights_file_describe(Unit *unit) {
  Context *ctx = unit->ctx;
  for (int i = 0; i < COUNT_OF(ERRORS); i++)
    PUSH(ctx, &unit->errors, ERRORS[i]);

  uint8_t *is_stored = NEW_ARRAY(ctx, uint8_t, unit->members.count);
  for (int i = 0; i < unit->members.count; i++)
    is_stored[i] = member_starts_from_values(unit->members.items[i]);
  unit->layout.stored_members =
      plain_weight(unit, DT_U8, unit->members.count, is_stored, "which members are stored");

  const QuantizedPorts ports = quantized_ports(unit);
  StoredQuantization *table = NEW_ARRAY(ctx, StoredQuantization, ports.count);
  for (int i = 0; i < ports.count; i++)
    table[i] = (StoredQuantization){(float)ports.items[i].quantization.scale,
                                    (int32_t)ports.items[i].quantization.zero_point};
  unit->layout.quantization =
      plain_weight(unit, DT_U32, 2 * (int64_t)ports.count, table, "the ports' quantisation");
}

static long long offset_of(const Unit *unit, const Weight *weight) {
  return unit->layout.offsets[weight->index];
}

// Comments name the model's layers, which are often numbered afresh each time that it is built.
static void append_without_comments(Text *text, const char *code) {
  while (*(code += strspn(code, " \n"))) {
    const size_t length = 1 + strcspn(code + 1, " \n/");
    if (starts_with(code, "/*")) {
      code = strstr(code + 2, "*/") + 2;
    } else {
      text_append(text, code, length);
      code += length;
    }
  }
}

// -1 for a port.
static int member_index(const Unit *unit, const Argument *argument) {
  int index = argument->role == ROLE_STATE ? unit->members.count - 1 : -1;
  while (index >= 0 && unit->members.items[index] != argument)
    index--;
  return index;
}

const char *weights_file_digest(const Unit *unit, const char *kernels) {
  Context *ctx = unit->ctx;
  Text text = text_new(ctx);
  append_without_comments(&text, kernels);
  text_printf(&text, "\n%lld %lld %lld", (long long)unit->layout.bytes,
              offset_of(unit, unit->layout.stored_members),
              offset_of(unit, unit->layout.quantization));
  for (int i = 0; i < unit->entries.count; i++) {
    const EntryPoint *entry = &unit->entries.items[i];
    for (int k = 0; k < entry->arguments.count; k++) {
      const Argument *argument = entry->arguments.items[k];
      text_printf(&text, "\n%s%s %s %d %d", entry->prefix, role_name(argument->role),
                  type_string(ctx, argument->port->dtype, &argument->port->shape),
                  argument->port->quantization.scale != 0, member_index(unit, argument));
    }
  }
  return string_from(ctx, sha256_hex(ctx, (Bytes){(const uint8_t *)text.data, text.size}),
                     DIGEST_DIGITS);
}

static const char *opening_prototype(const Unit *unit) {
  return format(unit->ctx,
                "int %s_weights_open(%s_weights *weights, const void *file, size_t size)",
                unit->name, unit->name);
}

void emit_weights_declarations(Code *code, const Unit *unit) {
  const QuantizedPorts ports = quantized_ports(unit);
  comment(code, "Room for any weights file that fits this code, and how that must be aligned "
                "in memory. Its header has this digest.");
  line(code, "#define %s_WEIGHTS_BYTES %lld", unit->macro,
       (long long)round_up(unit->layout.bytes + unit->state_bytes, ARENA_ALIGN));
  line(code, "#define %s_WEIGHTS_ALIGN %d", unit->macro, ARENA_ALIGN);
  line(code, "#define %s_WEIGHTS_DIGEST \"%s\"\n", unit->macro, unit->digest);
  line(code, "typedef struct %s_weights {", unit->name);
  line(code, "  const unsigned char *file;");
  for (int i = 0; i < ports.count; i++)
    line(code, "  float %s_scale;\n  int32_t %s_zero_point;", ports.items[i].name,
         ports.items[i].name);
  line(code, "} %s_weights;\n", unit->name);
  comment(code,
          "Checks a weights file that has been mapped or read into memory, where it must stay "
          "while it is in use. Returns 0, or one of the errors above, after which runs "
          "refuse `weights` too.");
  line(code, "%s;\n", opening_prototype(unit));
}

void emit_weights_opening(Code *code, const Unit *unit) {
  const QuantizedPorts ports = quantized_ports(unit);
  open_block(code, "%s", opening_prototype(unit));
  line(code, "const unsigned char *bytes = (const unsigned char *)file;");
  line(code, "uint64_t needed = %lld;", (long long)unit->layout.bytes);
  line(code, "const int error = weights_fault(bytes, size, %s_WEIGHTS_DIGEST, needed);",
       unit->macro);
  line(code, "memset(weights, 0, sizeof *weights);");
  line(code, "if (error)");
  line(code, "  return error;");
  for (int i = 0; i < unit->members.count; i++)
    line(code, "needed += bytes[%lld] ? %lld : 0;",
         offset_of(unit, unit->layout.stored_members) + i, member_bytes(unit->members.items[i]));
  if (unit->members.count) {
    line(code, "if (size < needed)");
    line(code, "  return %s_ERROR_WEIGHTS_CUT_SHORT;", unit->macro);
  }
  line(code, "weights->file = bytes;");
  for (int i = 0; i < ports.count; i++) {
    const long long at =
        offset_of(unit, unit->layout.quantization) + i * (long long)sizeof(StoredQuantization);
    line(code, "memcpy(&weights->%s_scale, bytes + %lld, 4);", ports.items[i].name, at);
    line(code, "memcpy(&weights->%s_zero_point, bytes + %lld, 4);", ports.items[i].name, at + 4);
  }
  line(code, "return 0;");
  close_block(code);
  blank_line(code);
}

void emit_weights_check(Code *code, const Unit *unit) {
  line(code, "if (!weights || !weights->file)");
  line(code, "  return %s_ERROR_NO_WEIGHTS;", unit->macro);
}

void emit_stored_members(Code *code, const Unit *unit) {
  open_block(code, "if (weights && weights->file)");
  line(code, "const unsigned char *stored = weights->file + %lld;", (long long)unit->layout.bytes);
  for (int i = 0; i < unit->members.count; i++) {
    const Argument *member = unit->members.items[i];
    open_block(code, "if (weights->file[%lld])", offset_of(unit, unit->layout.stored_members) + i);
    line(code, "memcpy(%s, stored, %lld);", member->local, member_bytes(member));
    line(code, "stored += %lld;", member_bytes(member));
    close_block(code);
  }
  close_block(code);
}

void write_weights_file(const Unit *unit, Output *output) {
  Header header = {.version = FORMAT_VERSION, .file_bytes = (uint64_t)unit->layout.bytes};
  memcpy(header.magic, "INGOTWTS", sizeof header.magic);
  memcpy(header.digest, unit->digest, sizeof header.digest);
  Arguments stored = {0};
  for (int i = 0; i < unit->members.count; i++)
    if (member_starts_from_values(unit->members.items[i])) {
      PUSH(unit->ctx, &stored, unit->members.items[i]);
      header.file_bytes += (uint64_t)member_bytes(LAST(stored));
    }
  output_write(output, &header, sizeof header);
  write_packed_weights(unit, output);
  for (int i = 0; i < stored.count; i++)
    output_write(output, stored.items[i]->variable->initial, (size_t)member_bytes(stored.items[i]));
}
