// ingot_list_ops(): the op table as text.
#include "ingot/ops.h"

#include "api/job.h"
#include "base/words.h"
#include "inspect/registration.h"
#include "onnx/import.h"
#include "stablehlo/import.h"
#include "tf/ops/table.h"
#include "tflite/import.h"

static void print_lines(Text *text, const OpFamily *family, ingot_ops_format format) {
  for (const OpRow *row = family->rows; row < family->rows + family->count; row++) {
    if (format == INGOT_OPS_NAMES)
      text_printf(text, "%-36s %s\n", row->name, family->title);
    else
      text_printf(text, "%s\t%s\t%s\t%s\n", row->name, row->signature, row->attributes,
                  family->title);
  }
}

// A star marks the ops that take complex inputs.
static void print_table_row(Text *text, const OpFamily *family) {
  text_printf(text, "| %s |", family->title);
  for (const OpRow *row = family->rows; row < family->rows + family->count; row++)
    text_printf(text, " `%s`%s", row->name, row->complex ? "\\*" : "");
  text_puts(text, " |\n");
}

static void list_ops(Action *action, void *argument) {
  ingot_ops_format format = *(ingot_ops_format *)argument;
  if (format == INGOT_OPS_TFLITE || format == INGOT_OPS_ONNX || format == INGOT_OPS_STABLEHLO) {
    const Strings names = format == INGOT_OPS_TFLITE ? tflite_supported_ops(action->ctx)
                          : format == INGOT_OPS_ONNX ? onnx_supported_ops(action->ctx)
                                                     : stablehlo_supported_ops(action->ctx);
    text_printf(&action->text, "%s\n", join(action->ctx, names, "\n"));
    return;
  }
  if ((unsigned)format > INGOT_OPS_MARKDOWN)
    fail_as(action->ctx, FAILURE_USAGE, "there is no list format %d", (int)format);
  if (format == INGOT_OPS_MARKDOWN)
    text_puts(&action->text, "| Family | Ops |\n|---|---|\n");
  for (const OpFamily *const *family = op_families; *family; family++) {
    if (format == INGOT_OPS_MARKDOWN)
      print_table_row(&action->text, *family);
    else
      print_lines(&action->text, *family, format);
  }
}

ingot_status ingot_list_ops(ingot_job *job, ingot_ops_format format) {
  return job_perform(job, list_ops, &format);
}

static void registration_header(Action *action, void *list) {
  Strings ops = split_list(action->ctx, list ? list : "");
  print_registration_header(&action->text, list ? &ops : NULL);
}

ingot_status ingot_registration_header(ingot_job *job, const char *ops) {
  return job_perform(job, registration_header, (void *)ops);
}
