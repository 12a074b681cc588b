#include "formats/events.h"

#include <time.h>

#include "base/crc32c.h"
#include "base/system.h"
#include "event.pb-c.h"

static void write_with_crc(Output *output, const void *data, size_t size) {
  uint32_t crc = crc32c_mask(crc32c(0, data, size));
  output_write(output, data, size);
  output_write(output, &crc, sizeof crc);
}

static void write_record(Context *ctx, Output *output, const EventProto *event) {
  Bytes payload = proto_to_binary(ctx, event);
  write_with_crc(output, &(uint64_t){payload.size}, sizeof(uint64_t));
  write_with_crc(output, payload.data, payload.size);
}

const char *events_write_graph(Context *ctx, const char *folder, const GraphDef *graph) {
  Bytes bytes = proto_to_binary(ctx, graph);
  EventProto version = EVENT_PROTO__INIT, content = EVENT_PROTO__INIT;
  long long now = time(NULL);
  version.wall_time = content.wall_time = (double)now;
  version.file_version = "brain.Event:2";
  content.graph_def = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};

  // TensorBoard reads a folder's files in the order of their names, and shows the last graph.
  folder_create(ctx, folder);
  const char *path = path_join(
      ctx, folder, format(ctx, "events.out.tfevents.%010lld.ingot.%d", now, system_process_id()));
  Output *output = output_open(ctx, path);
  write_record(ctx, output, &version);
  write_record(ctx, output, &content);
  outputs_commit(&output, 1);
  return path;
}
