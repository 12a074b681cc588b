#include "front_end.h"

void refuse_option(Context *ctx, bool is_set, const char *option, const char *kind) {
  if (is_set)
    fail_as(ctx, FAILURE_USAGE, "--%s does not apply to %s", option, kind);
}

void refuse_tensorflow_options(Context *ctx, const Request *request, const char *kind) {
  refuse_option(ctx, request->config, "config", kind);
  refuse_option(ctx, request->checkpoint, "checkpoint", kind);
  refuse_option(ctx, request->tags.count, "tags", kind);
}
