#include "ir/usage.h"

// Where a parameter belongs.
typedef struct {
  Node *loop; // null for the program's own
  int position;
} Binding;

typedef struct {
  Context *ctx;
  const Program *program;
  Use *of;
  Binding *bindings;
  Node **pending; // live, with operands still to mark
  int pending_count;
  size_t operand_count; // of all nodes
} Search;

int control_width(const Node *control) {
  return control->op == OP_WHILE ? control->operand_count : control->regions[0]->results.count;
}

bool loop_keeps(const Node *loop, int index) {
  const Node *next = loop_body(loop)->results.items[index];
  return next == loop_body(loop)->params.items[index] || next == loop->operands[index];
}

static void mark(Search *s, Node *node) {
  if (!s->of[node->id].live)
    s->pending[s->pending_count++] = node;
  s->of[node->id].live = true;
}

static void mark_operand(Search *s, Node *user, int index) {
  Node *operand = user->operands[index];
  Nodes *users = &s->of[operand->id].users;
  if (users->count == 0 || LAST(*users) != user)
    users->items[users->count++] = user;
  mark(s, operand);
}

static void mark_result(Search *s, const Region *region, int index) {
  Node *result = region->results.items[index];
  s->of[result->id].is_result = true;
  mark(s, result);
}

static void need(Search *s, Node *control, int index) {
  bool *needed = &s->of[control->id].needed[index];
  if (*needed)
    return;
  *needed = true;
  if (control->op == OP_CASE) {
    for (int i = 0; i < control->region_count; i++)
      mark_result(s, control->regions[i], index);
  } else {
    mark_operand(s, control, index);
    mark_result(s, loop_body(control), index);
  }
}

static void mark_sources(Search *s, Node *node) {
  const Program *program = s->program;
  if (node->op == OP_PARAM) {
    const Binding binding = s->bindings[node->id];
    const int variable = binding.position - program->inputs.count;
    if (binding.loop)
      need(s, binding.loop, binding.position);
    else if (variable >= 0)
      mark_result(s, program->body, program->outputs.count + variable);
  } else if (node->op == OP_WHILE) {
    mark_result(s, loop_condition(node), 0);
  } else {
    for (int i = 0; i < node->operand_count; i++)
      mark_operand(s, node, i);
    if (node->op == OP_RESULT && node->operands[0]->op != OP_CALL)
      need(s, node->operands[0], node->as.index);
  }
}

// Binds parameters, counts readers, and marks checks with the loops and cases around them. Says if
// it found one.
static bool prepare(Search *s, const Region *region, Node *owner) {
  for (int i = 0; i < region->params.count; i++)
    s->bindings[region->params.items[i]->id] = (Binding){owner, i};
  bool any_checks = false;
  for (int i = 0; i < region->nodes.count; i++) {
    Node *node = region->nodes.items[i];
    bool checks = node->op == OP_CHECK || node->op == OP_BIND;
    for (int j = 0; j < node->operand_count; j++)
      s->of[node->operands[j]->id].users.capacity++;
    s->operand_count += (size_t)node->operand_count;
    if (node->region_count)
      s->of[node->id].needed = NEW_ARRAY(s->ctx, bool, control_width(node));
    for (int j = 0; j < node->region_count; j++)
      checks |= prepare(s, node->regions[j], node);
    if (checks)
      mark(s, node);
    any_checks |= checks;
  }
  return any_checks;
}

// Gives each node's list of users its part of one blob, which it returns.
static Node **make_room_for_users(Search *s) {
  Node **room = (Node **)blob_allocate(s->ctx, s->operand_count * sizeof(Node *)), **next = room;
  for (int id = 0; id < s->program->id_count; id++) {
    s->of[id].users.items = next;
    next += s->of[id].users.capacity;
  }
  return room;
}

static void list_live(Usage *usage, const Region *region) {
  for (int i = 0; i < region->nodes.count; i++) {
    Node *node = region->nodes.items[i];
    if (!use_of(usage, node)->live)
      continue;
    for (int j = 0; j < node->region_count; j++)
      list_live(usage, node->regions[j]);
    usage->nodes.items[usage->nodes.count++] = node;
  }
}

Usage usage_find(const Program *program) {
  Context *ctx = program->ctx;
  const size_t ids = (size_t)program->id_count;
  Search s = {.ctx = ctx,
              .program = program,
              .of = blob_allocate(ctx, ids * sizeof(Use)),
              .bindings = blob_allocate(ctx, ids * sizeof(Binding)),
              .pending = (Node **)blob_allocate(ctx, ids * sizeof(Node *))};
  prepare(&s, program->body, NULL);
  Node **users = make_room_for_users(&s);
  for (int i = 0; i < program->outputs.count; i++)
    mark_result(&s, program->body, i);
  for (int i = 0; i < program->variables.count; i++)
    if (program->variables.items[i].from_caller || program->variables.items[i].is_exported)
      mark(&s, program->body->params.items[program->inputs.count + i]);
  while (s.pending_count)
    mark_sources(&s, s.pending[--s.pending_count]);
  blob_free(ctx, s.bindings);

  Usage usage = {ctx, .nodes = {s.pending, .capacity = program->id_count}, .of = s.of,
                 .users = users};
  list_live(&usage, program->body);
  return usage;
}

void usage_free(Context *ctx, Usage *usage) {
  blob_free(ctx, (void *)usage->nodes.items);
  blob_free(ctx, usage->of);
  blob_free(ctx, (void *)usage->users);
  *usage = (Usage){0};
}

Node *sole_user(const Usage *usage, const Node *node) {
  const Use *use = use_of(usage, node);
  if (use->is_result || use->users.count != 1)
    return NULL;
  return use->users.items[0]->region == node->region ? use->users.items[0] : NULL;
}
