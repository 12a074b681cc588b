#include "place/device.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/words.h"
#include "formats/protobuf.h"

enum { HARDWARE_VERSION = 1, MAX_DEVICES = 16, MAX_NAME_LENGTH = 32 };

// No sum of costs overflows if each figure is 0 or within this factor of 1.
static const double FIGURE_RANGE = 1e12;

static const char HOST[] = "CPU";

static const char *in_capitals(Context *ctx, const char *name) {
  char *capitals = string_from(ctx, name, strlen(name));
  for (char *c = capitals; *c; c++)
    *c = (char)toupper((unsigned char)*c);
  return capitals;
}

static void check_figure(Context *ctx, const char *field, double figure) {
  if (figure != 0 && !(figure >= 1 / FIGURE_RANGE && figure <= FIGURE_RANGE))
    fail(ctx, "%s: expected 0, or a number from %g to %g, found %g", field, 1 / FIGURE_RANGE,
         FIGURE_RANGE, figure);
}

// Sets the entry of each listed type, or if none is listed, all of them.
static void set_for_types(Context *ctx, double *entries, const InferenceType *types, size_t count,
                          double value) {
  for (size_t i = 0; i < (count ? count : INFERENCE_TYPE_COUNT); i++) {
    const size_t type = count ? (size_t)types[i] : i;
    if (type >= INFERENCE_TYPE_COUNT)
      fail(ctx, "types: there is no inference type %d", (int)type);
    entries[type] = value;
  }
}

static void add_support(Context *ctx, Device *device, const OpSupport *support) {
  check_figure(ctx, "efficiency", support->efficiency);
  for (size_t i = 0; i < support->n_ops; i++) {
    const char *key = op_type_key(ctx, support->ops[i]);
    if (!map_get(&device->efficiencies, key))
      map_put(ctx, &device->efficiencies, key, NEW_ARRAY(ctx, double, INFERENCE_TYPE_COUNT));
    set_for_types(ctx, map_get(&device->efficiencies, key), support->types, support->n_types,
                  support->efficiency ? support->efficiency : 1);
  }
}

static void check_name(Context *ctx, const char *name) {
  size_t length = 0;
  while (isalnum((unsigned char)name[length]) || name[length] == '_' || name[length] == '-')
    length++;
  if (length == 0 || length > MAX_NAME_LENGTH || name[length])
    fail(ctx, "expected a device's name of 1 to %d letters, digits, '_' and '-', found '%s'",
         MAX_NAME_LENGTH, name);
}

static Device *device_from(Context *ctx, const DeviceSpec *spec) {
  check_name(ctx, spec->name);
  subject_push(ctx, format(ctx, "device '%s'", spec->name));
  Device *device = NEW(ctx, Device);
  *device = (Device){.name = in_capitals(ctx, spec->name), .spec = spec};
  check_figure(ctx, "op_overhead_us", spec->op_overhead_us);
  check_figure(ctx, "memory_gb_per_s", spec->memory_gb_per_s);
  check_figure(ctx, "transfer_overhead_us", spec->transfer_overhead_us);
  check_figure(ctx, "transfer_gb_per_s", spec->transfer_gb_per_s);
  check_figure(ctx, "conversion_ns", spec->conversion_ns);
  for (size_t i = 0; i < spec->n_throughput; i++) {
    const Throughput *rate = spec->throughput[i];
    check_figure(ctx, "gflops", rate->gflops);
    set_for_types(ctx, device->gflops, rate->types, rate->n_types, rate->gflops);
  }
  for (size_t i = 0; i < spec->n_supports; i++)
    add_support(ctx, device, spec->supports[i]);
  for (size_t i = 0; i < spec->n_measured; i++) {
    check_figure(ctx, "us", spec->measured[i]->us);
    map_put(ctx, &device->measured, spec->measured[i]->name, spec->measured[i]);
  }
  if (!spec->n_measured && !((spec->n_supports || spec->ingot_kernels) && spec->n_throughput))
    fail(ctx, "it can run nothing: expected 'supports' and 'throughput', or 'measured'");
  subject_pop(ctx);
  return device;
}

typedef struct {
  Map by_name;
  Strings names;
} Catalogue;

static void add_devices(Context *ctx, Catalogue *catalogue, const HardwareFile *file) {
  if (file->version != HARDWARE_VERSION)
    fail(ctx, "expected 'version: %d', found version %d", HARDWARE_VERSION, file->version);
  for (size_t i = 0; i < file->n_device; i++) {
    const Device *device = device_from(ctx, file->device[i]);
    if (!map_get(&catalogue->by_name, device->name))
      PUSH(ctx, &catalogue->names, device->name);
    map_put(ctx, &catalogue->by_name, device->name, device);
  }
}

static Catalogue read_catalogue(Context *ctx, Strings files) {
  Catalogue catalogue = {0};
  const char *shipped = place_file("devices.txtpb");
  const Bytes text = {(const uint8_t *)shipped, strlen(shipped)};
  add_devices(ctx, &catalogue, proto_parse_text(ctx, &hardware_file__descriptor, text));
  for (int i = 0; i < files.count; i++) {
    const Bytes bytes = file_read(ctx, files.items[i]);
    subject_push(ctx, files.items[i]);
    add_devices(ctx, &catalogue, proto_parse_text(ctx, &hardware_file__descriptor, bytes));
    subject_pop(ctx);
  }
  return catalogue;
}

int device_named(const Devices *devices, const char *name) {
  for (int i = 0; i < devices->count; i++)
    if (strcasecmp(devices->items[i].name, name) == 0)
      return i;
  return -1;
}

Devices devices_select(Context *ctx, Strings names, Strings files) {
  if (names.count > MAX_DEVICES)
    fail_as(ctx, FAILURE_USAGE, "--devices: expected at most %d, found %d", MAX_DEVICES,
            names.count);
  const Catalogue catalogue = read_catalogue(ctx, files);
  Devices devices = {.items = NEW_ARRAY(ctx, Device, names.count + 1)};
  for (int i = 0; i < names.count; i++) {
    const Device *device = map_get(&catalogue.by_name, in_capitals(ctx, names.items[i]));
    if (!device)
      fail_as(ctx, FAILURE_USAGE,
              "--devices: there is no device '%s', only %s\nhint: describe it in a --hardware file",
              names.items[i], join(ctx, catalogue.names, ", "));
    if (device_named(&devices, device->name) >= 0)
      fail_as(ctx, FAILURE_USAGE, "--devices: %s is listed twice", device->name);
    devices.items[devices.count++] = *device;
  }
  if (device_named(&devices, HOST) < 0)
    devices.items[devices.count++] = *(const Device *)map_get(&catalogue.by_name, HOST);
  devices.host = device_named(&devices, HOST);
  return devices;
}

// A rate of 0 is one that is not stated, and costs nothing.
static double microseconds(double amount, double giga_per_second) {
  return giga_per_second > 0 ? amount / (giga_per_second * 1e3) : 0;
}

static double efficiency(const Device *device, const char *key, InferenceType type) {
  const double *own = map_get(&device->efficiencies, key);
  const double *any = map_get(&device->efficiencies, "*");
  return own && own[type] > 0 ? own[type] : any ? any[type] : 0;
}

double op_cost(Context *ctx, const Device *device, const SourceOp *op, const Work *work,
               bool has_kernel) {
  if (op->is_flex)
    return UNSUPPORTED;
  const MeasuredOp *measured = map_get(&device->measured, op->name);
  if (measured)
    return measured->us;
  const double listed = efficiency(device, op_type_key(ctx, op->type), work->type);
  const double gflops = device->gflops[work->type] * (listed == 0 && has_kernel ? 1 : listed);
  if (gflops == 0)
    return UNSUPPORTED;
  if (work->flops == 0 && work->bytes == 0)
    return 0;
  return device->spec->op_overhead_us +
         fmax(microseconds(work->flops, gflops),
              microseconds(work->bytes, device->spec->memory_gb_per_s));
}

double link_cost(const Device *device, const SourceTensor *tensor) {
  const DeviceSpec *spec = device->spec;
  const double converted = source_is_quantized(tensor) ? source_elements(tensor) : 0;
  return spec->transfer_overhead_us + microseconds(source_bytes(tensor), spec->transfer_gb_per_s) +
         converted * spec->conversion_ns / 1e3;
}
