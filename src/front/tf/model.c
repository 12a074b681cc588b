#include "tf/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/words.h"
#include "tf/node_def.h"

// Not a signature to call: its one output names the node that initialises the model.
#define INIT_OP_KEY "__saved_model_init_op"

static void index_graph(Context *ctx, TfModel *model) {
  if (!model->meta->graph_def)
    model->meta->graph_def = proto_new(ctx, &graph_def__descriptor);
  GraphDef *graph = model->graph = model->meta->graph_def;
  for (size_t i = 0; i < graph->n_node; i++) {
    if (tf_model_node(model, graph->node[i]->name))
      fail(ctx, "two nodes are named '%s'", graph->node[i]->name);
    map_put(ctx, &model->nodes, graph->node[i]->name, graph->node[i]);
  }
  model->had_library = graph->library != NULL;
  if (!graph->library)
    graph->library = proto_new(ctx, &function_def_library__descriptor);
  for (size_t i = 0; i < graph->library->n_function; i++) {
    FunctionDef *function = graph->library->function[i];
    if (!function->signature)
      fail(ctx, "a function has no signature");
    map_put(ctx, &model->functions, function->signature->name, function);
  }
}

static int compare_ports(const void *a, const void *b) {
  return compare_naturally((*(TensorInfoEntry *const *)a)->key,
                           (*(TensorInfoEntry *const *)b)->key);
}

static int compare_signatures(const void *a, const void *b) {
  return strcmp((*(SignatureEntry *const *)a)->key, (*(SignatureEntry *const *)b)->key);
}

static void order_ports(Context *ctx, TensorInfoEntry **ports, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!ports[i]->value)
      ports[i]->value = proto_new(ctx, &tensor_info__descriptor);
  if (count)
    qsort((void *)ports, count, sizeof(TensorInfoEntry *), compare_ports);
}

// A file's maps are in no particular order, and what we make of it must not depend on that.
static void order_signatures(Context *ctx, MetaGraphDef *meta) {
  for (size_t i = 0; i < meta->n_signature_def; i++) {
    SignatureEntry *entry = meta->signature_def[i];
    if (!entry->value)
      entry->value = proto_new(ctx, &signature_def__descriptor);
    order_ports(ctx, entry->value->inputs, entry->value->n_inputs);
    order_ports(ctx, entry->value->outputs, entry->value->n_outputs);
  }
  if (meta->n_signature_def)
    qsort((void *)meta->signature_def, meta->n_signature_def, sizeof(SignatureEntry *),
          compare_signatures);
}

Strings meta_graph_tags(Context *ctx, const MetaGraphDef *meta) {
  Strings tags = {0};
  for (size_t i = 0; meta->meta_info_def && i < meta->meta_info_def->n_tags; i++)
    PUSH(ctx, &tags, meta->meta_info_def->tags[i]);
  return tags;
}

static bool is_subset(const Strings *part, const Strings *whole) {
  for (int i = 0; i < part->count; i++)
    if (!has_word(*whole, part->items[i]))
      return false;
  return true;
}

static MetaGraphDef *pick_meta_graph(Context *ctx, const SavedModelProto *saved,
                                     const Strings *tags) {
  if (!saved->n_meta_graphs)
    fail(ctx, "the SavedModel holds no graph");
  if ((!tags || !tags->count) && saved->n_meta_graphs == 1)
    return saved->meta_graphs[0];
  Strings wanted = tags && tags->count ? *tags : (Strings){(const char *[]){"serve"}, 1, 1};
  Strings sets = {0};
  for (size_t i = 0; i < saved->n_meta_graphs; i++) {
    Strings own = meta_graph_tags(ctx, saved->meta_graphs[i]);
    if (is_subset(&own, &wanted) && is_subset(&wanted, &own))
      return saved->meta_graphs[i];
    PUSH(ctx, &sets, join(ctx, own, ","));
  }
  fail(ctx, "no graph has the tags '%s'\nhint: the model's tag sets are '%s'",
       join(ctx, wanted, ","), join(ctx, sets, "', '"));
}

// A missing checkpoint is reported only if it turns out to be needed.
static const char *own_checkpoint(Context *ctx, const TfModel *model) {
  if (model->kind == MODEL_META_GRAPH && ends_with(model->path, ".meta"))
    return string_from(ctx, model->path, strlen(model->path) - strlen(".meta"));
  if (model->kind == MODEL_SAVED_MODEL && (model->meta->saver_def || model->meta->object_graph_def))
    return path_join(ctx, model->folder, "variables/variables");
  return NULL;
}

TfModel *tf_model_from_meta_graph(Context *ctx, MetaGraphDef *meta) {
  TfModel *model = NEW(ctx, TfModel);
  *model = (TfModel){.kind = MODEL_META_GRAPH, .path = "graph", .meta = meta};
  index_graph(ctx, model);
  order_signatures(ctx, meta);
  return model;
}

TfModel *tf_model_from_graph(Context *ctx, GraphDef *graph) {
  MetaGraphDef *meta = proto_new(ctx, &meta_graph_def__descriptor);
  meta->graph_def = graph;
  TfModel *model = tf_model_from_meta_graph(ctx, meta);
  model->kind = MODEL_GRAPH;
  return model;
}

static MetaGraphDef *parse_graph(Context *ctx, const ModelFile *file) {
  if (file->kind == MODEL_TFLITE || file->kind == MODEL_ONNX || file->kind == MODEL_STABLEHLO)
    fail(ctx, "expected a TensorFlow graph, found %s model",
         file->kind == MODEL_ONNX     ? "an ONNX"
         : file->kind == MODEL_TFLITE ? "a .tflite"
                                      : "a StableHLO");
  if (file->kind == MODEL_META_GRAPH)
    return proto_parse(ctx, &meta_graph_def__descriptor, file->bytes);
  MetaGraphDef *meta = proto_new(ctx, &meta_graph_def__descriptor);
  meta->graph_def = proto_parse(ctx, &graph_def__descriptor, file->bytes);
  return meta;
}

static void add_model(Context *ctx, TfModels *models, const ModelFile *file, MetaGraphDef *meta) {
  TfModel *model = tf_model_from_meta_graph(ctx, meta);
  model->kind = file->kind;
  model->path = file->path;
  model->folder = file->kind == MODEL_SAVED_MODEL ? path_folder(ctx, file->path) : NULL;
  model->checkpoint = own_checkpoint(ctx, model);
  PUSH(ctx, models, model);
}

static TfModels load(Context *ctx, const ModelFile *file, const Strings *tags, bool takes_all) {
  subject_push(ctx, file->path);
  TfModels models = {0};
  if (file->kind == MODEL_SAVED_MODEL) {
    const SavedModelProto *saved = proto_parse(ctx, &saved_model_proto__descriptor, file->bytes);
    for (size_t i = 0; takes_all && i < saved->n_meta_graphs; i++)
      add_model(ctx, &models, file, saved->meta_graphs[i]);
    if (!models.count)
      add_model(ctx, &models, file, pick_meta_graph(ctx, saved, tags));
  } else {
    add_model(ctx, &models, file, parse_graph(ctx, file));
  }
  subject_pop(ctx);
  cleanup_run(file->release);
  return models;
}

TfModel *tf_model_load(Context *ctx, const ModelFile *file, const Strings *tags,
                       const char *checkpoint) {
  TfModel *model = load(ctx, file, tags, false).items[0];
  model->checkpoint = checkpoint ? checkpoint : model->checkpoint;
  return model;
}

TfModels tf_models_load(Context *ctx, const ModelFile *file, const Strings *tags) {
  return load(ctx, file, tags, !tags || !tags->count);
}

NodeDef *tf_model_node(const TfModel *model, const char *name) {
  return map_get(&model->nodes, name);
}

FunctionDef *tf_model_function(const TfModel *model, const char *name) {
  return map_get(&model->functions, name);
}

static const SignatureEntry *find_signature(const TfModel *model, const char *key) {
  for (size_t i = 0; i < model->meta->n_signature_def; i++)
    if (string_equal(model->meta->signature_def[i]->key, key))
      return model->meta->signature_def[i];
  return NULL;
}

bool tf_signature_is_callable(const SignatureEntry *entry) {
  return !starts_with(entry->key, "__saved_model_");
}

Strings tf_model_signature_keys(Context *ctx, const TfModel *model) {
  Strings keys = {0};
  for (size_t i = 0; i < model->meta->n_signature_def; i++)
    if (tf_signature_is_callable(model->meta->signature_def[i]))
      PUSH(ctx, &keys, model->meta->signature_def[i]->key);
  return keys;
}

const SignatureEntry *tf_model_signature(Context *ctx, const TfModel *model, const char *key) {
  const SignatureEntry *found = find_signature(model, key ? key : "serving_default");
  if (found)
    return found;
  Strings keys = tf_model_signature_keys(ctx, model);
  if (!key && keys.count <= 1)
    return keys.count ? find_signature(model, keys.items[0]) : NULL;
  if (!keys.count)
    fail(ctx, "there is no signature '%s': the model has none", key);
  fail(ctx, "there is no signature '%s'\nhint: choose one of '%s' with --signature",
       key ? key : "serving_default", join(ctx, keys, "', '"));
}

const char *tf_signature_tensor(Context *ctx, const TensorInfoEntry *entry) {
  if (entry->value->encoding_case != TENSOR_INFO__ENCODING_NAME)
    fail_as(ctx, FAILURE_UNSUPPORTED,
            "'%s' is not a dense tensor\nhint: name its parts with --feed or --fetch", entry->key);
  return entry->value->name;
}

const CollectionDef *tf_model_collection(const TfModel *model, const char *key) {
  for (size_t i = 0; i < model->meta->n_collection_def; i++)
    if (string_equal(model->meta->collection_def[i]->key, key))
      return model->meta->collection_def[i]->value;
  return NULL;
}

Strings tf_model_init_ops(Context *ctx, const TfModel *model) {
  // From the newest way to name them to the oldest; a loader takes the first that it finds.
  static const char *const collections[] = {"saved_model_main_op", "legacy_init_op",
                                            "table_initializer"};
  Strings nodes = {0};
  const SignatureEntry *init = find_signature(model, INIT_OP_KEY);
  for (size_t i = 0; init && i < init->value->n_outputs; i++)
    PUSH(ctx, &nodes,
         tensor_name_parse(ctx, tf_signature_tensor(ctx, init->value->outputs[i])).node);
  for (int i = 0; !nodes.count && i < COUNT_OF(collections); i++) {
    const CollectionDef *collection = tf_model_collection(model, collections[i]);
    if (!collection || collection->kind_case != COLLECTION_DEF__KIND_NODE_LIST)
      continue;
    for (size_t j = 0; j < collection->node_list->n_value; j++)
      PUSH(ctx, &nodes, tensor_name_parse(ctx, collection->node_list->value[j]).node);
  }
  return nodes;
}

static void add_asset(Context *ctx, const TfModel *model, const AssetFileDef *asset,
                      TfAssets *assets) {
  if (!asset->tensor_info || asset->tensor_info->encoding_case != TENSOR_INFO__ENCODING_NAME)
    return;
  // A model from a stranger must not get any other file of this machine compiled into a product.
  if (path_leaves_folder(ctx, asset->filename))
    fail(ctx, "the asset '%s' lies outside the model's assets folder", asset->filename);
  const char *folder = path_join(ctx, path_folder(ctx, model->path), "assets");
  PUSH(ctx, assets, (TfAsset){asset->tensor_info->name, path_join(ctx, folder, asset->filename)});
}

TfAssets tf_model_assets(Context *ctx, const TfModel *model) {
  TfAssets assets = {0};
  for (size_t i = 0; i < model->meta->n_asset_file_def; i++)
    add_asset(ctx, model, model->meta->asset_file_def[i], &assets);
  const CollectionDef *older = tf_model_collection(model, "saved_model_assets");
  if (assets.count || !older || older->kind_case != COLLECTION_DEF__KIND_ANY_LIST)
    return assets;
  for (size_t i = 0; i < older->any_list->n_value; i++) {
    const ProtobufCBinaryData *value = &older->any_list->value[i]->value;
    Bytes bytes = {value->data, value->len};
    add_asset(ctx, model, proto_parse_binary(ctx, &asset_file_def__descriptor, bytes), &assets);
  }
  return assets;
}
