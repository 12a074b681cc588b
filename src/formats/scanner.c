#include "formats/scanner.h"

#include <string.h>

#include "base/system.h"
#include "formats/wire.h"

static uint8_t *put_utf8(uint8_t *out, uint32_t code) {
  static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (uint8_t)(leads[more] | code >> (6 * more));
  while (more--)
    *out++ = (uint8_t)(0x80 | ((code >> (6 * more)) & 0x3f));
  return out;
}

static bool is_high_surrogate(uint32_t code) { return code >= 0xd800 && code < 0xdc00; }
static bool is_low_surrogate(uint32_t code) { return code >= 0xdc00 && code < 0xe000; }

static uint32_t join_surrogates(uint32_t high, uint32_t low) {
  return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static bool is_blank(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static bool is_plain(int c) { return is_blank(c) || (c > ' ' && c <= '~'); }

bool is_utf16(Bytes text) {
  return bytes_start_with(text, "\xff\xfe") || bytes_start_with(text, "\xfe\xff");
}

Scanner scanner_new(Context *ctx, Bytes text) {
  if (is_utf16(text))
    text = system_from_utf16(ctx, text);
  Bytes mark;
  while (bytes_start_with(text, "\xef\xbb\xbf"))
    take_bytes(&text, 3, &mark);
  const uint8_t *start = text.size ? text.data : (const uint8_t *)"";
  return (Scanner){ctx, start, start, start + text.size, start};
}

void scan_fail(const Scanner *scanner, const char *format, ...) {
  size_t line = 1, column = 1;
  for (const uint8_t *at = scanner->start; at < scanner->token; at++) {
    if (*at == '\n' || (*at == '\r' && (at + 1 == scanner->end || at[1] != '\n'))) {
      line++;
      column = 1;
    } else if ((*at & 0xc0) != 0x80) {
      column++;
    }
  }
  Text problem = text_new(scanner->ctx);
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&problem, format, arguments);
  va_end(arguments);
  fail(scanner->ctx, "line %zu, column %zu: %s", line, column, text_string(&problem));
}

void scan_fail_expecting(const Scanner *scanner, const char *expected) {
  enum { MAX_QUOTED = 40 };
  const uint8_t *token = scanner->token;
  if (token == scanner->end)
    scan_fail(scanner, "expected %s, found the end of the file; it may be cut short", expected);
  if (!is_plain(*token))
    scan_fail(scanner, "expected %s, found the byte 0x%02x", expected, *token);
  int size = 0;
  while (size < MAX_QUOTED && token + size < scanner->end && is_plain(token[size]) &&
         !is_blank(token[size]))
    size++;
  scan_fail(scanner, "expected %s, found '%.*s'", expected, size, (const char *)token);
}

int scan_peek(Scanner *scanner) {
  const uint8_t *at = scanner->at;
  for (bool in_comment = false; at < scanner->end; at++) {
    in_comment = *at == '#' || (in_comment && *at != '\n' && *at != '\r');
    if (!in_comment && !is_blank(*at))
      break;
  }
  scanner->token = scanner->at = at;
  return at < scanner->end ? *at : SCAN_END;
}

bool scan_accept(Scanner *scanner, char symbol) {
  bool found = scan_peek(scanner) == symbol;
  scanner->at += found;
  return found;
}

void scan_expect(Scanner *scanner, char symbol) {
  if (!scan_accept(scanner, symbol))
    scan_fail_expecting(scanner, format(scanner->ctx, "'%c'", symbol));
}

// 16 or more for what is not a digit in any base that we read.
static int digit_value(int c) {
  if (c >= '0' && c <= '9')
    return c - '0';
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'z' ? (c | 0x20) - 'a' + 10 : 36;
}

Word scan_word(Scanner *scanner) {
  int first = scan_peek(scanner);
  bool is_number = first == '.' || digit_value(first) < 10;
  Word word;
  size_t size = 0;
  for (; scanner->at < scanner->end; scanner->at++) {
    int c = *scanner->at;
    bool is_exponent_sign = is_number && (c == '+' || c == '-') && (scanner->at[-1] | 0x20) == 'e';
    if (digit_value(c) == 36 && c != '_' && c != '.' && !is_exponent_sign)
      break;
    if (size + 1 == sizeof word.text)
      scan_fail(scanner, "a name or number is longer than %zu characters", size);
    word.text[size++] = (char)c;
  }
  word.text[size] = '\0';
  return word;
}

static uint32_t scan_digits(Scanner *scanner, int base, int least, int most) {
  uint32_t value = 0;
  int count = 0;
  for (; count < most && scanner->at < scanner->end && digit_value(*scanner->at) < base; count++)
    value = value * (uint32_t)base + (uint32_t)digit_value(*scanner->at++);
  if (count < least)
    scan_fail(scanner, "this escape needs %d hexadecimal digit%s", least, least > 1 ? "s" : "");
  return value;
}

static uint32_t scan_code_point(Scanner *scanner, int digits) {
  uint32_t code = scan_digits(scanner, 16, digits, digits);
  Bytes rest = {scanner->at, (size_t)(scanner->end - scanner->at)};
  if (is_high_surrogate(code) && bytes_start_with(rest, "\\u")) {
    scanner->at += 2;
    uint32_t low = scan_digits(scanner, 16, 4, 4);
    if (is_low_surrogate(low))
      return join_surrogates(code, low);
  }
  if (code > 0x10ffff || is_high_surrogate(code) || is_low_surrogate(code))
    scan_fail(scanner, "this escape is not a Unicode character");
  return code;
}

// What follows a backslash. No escape is shorter than the bytes that it stands for.
static uint8_t *scan_escape(Scanner *scanner, uint8_t *out) {
  static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
  scanner->token = scanner->at - 1;
  uint32_t byte;
  if (digit_value(*scanner->at) < 8) {
    byte = scan_digits(scanner, 8, 1, 3);
  } else {
    int letter = *scanner->at++;
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (letter == 'u' || letter == 'U')
      return put_utf8(out, scan_code_point(scanner, letter == 'u' ? 4 : 8));
    if (!known && (letter | 0x20) != 'x')
      scan_fail_expecting(scanner, "an escape such as \\n, \\\\ or \\101");
    byte = known ? (uint32_t)meanings[known - letters] : scan_digits(scanner, 16, 1, 2);
  }
  if (byte > UINT8_MAX)
    scan_fail(scanner, "this escape is larger than a byte");
  *out = (uint8_t)byte;
  return out + 1;
}

static bool at_string(Scanner *scanner) {
  return scan_peek(scanner) == '"' || scan_peek(scanner) == '\'';
}

// Checks that the strings are closed, and gives a bound on their size.
static size_t measure_strings(Scanner scanner) {
  size_t size = 0;
  while (at_string(&scanner)) {
    uint8_t quote = *scanner.at++;
    for (bool escaped = false;; scanner.at++, size++) {
      if (scanner.at == scanner.end)
        scan_fail(&scanner, "this string is never closed; the file may be cut short");
      if (*scanner.at == '\n')
        scan_fail(&scanner, "this string is not closed on its line");
      if (*scanner.at == quote && !escaped)
        break;
      escaped = *scanner.at == '\\' && !escaped;
    }
    scanner.at++;
  }
  return size;
}

Bytes scan_string(Scanner *scanner) {
  if (!at_string(scanner))
    scan_fail_expecting(scanner, "a quoted string");
  const uint8_t *first = scanner->token;
  uint8_t *start = allocate(scanner->ctx, 1, measure_strings(*scanner) + 1), *out = start;
  while (at_string(scanner)) {
    uint8_t quote = *scanner->at++;
    for (uint8_t c; (c = *scanner->at++) != quote;)
      if (c == '\\')
        out = scan_escape(scanner, out);
      else
        *out++ = c;
  }
  scanner->token = first;
  return (Bytes){start, (size_t)(out - start)};
}
