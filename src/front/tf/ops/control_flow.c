// Calls, loops and branches.
//
// Calls are written out by tf/graph.c, and TF1's loops and conds are recovered by tf/schedule.c,
// before anything runs. Of those ops, only the ones that fit no pattern get here.
#include "tf/control.h"

Routine attribute_routine(const Call *c, const char *name) {
  const AttrValue *value = node_def_attr_of(c->node, name, ATTR_VALUE__VALUE_FUNC);
  if (!value || !value->func)
    fail(c->ctx, "expected a function in the attribute '%s'", name);
  return frame_routine(c->frame, value->func->name);
}

static Values inputs_from(const Call *c, int first) {
  Values values = {0};
  for (int i = first; i < c->input_count; i++)
    PUSH(c->ctx, &values, c->inputs[i]);
  return values;
}

static void lower_while(Call *c) {
  c->outputs = run_loop(c->frame, attribute_routine(c, "cond"), attribute_routine(c, "body"),
                        inputs_from(c, 0));
}

static void lower_if(Call *c) {
  const Routine sides[] = {attribute_routine(c, "else_branch"),
                           attribute_routine(c, "then_branch")};
  c->outputs = run_if(c->frame, input_value(c, 0), sides, inputs_from(c, 1));
}

static void lower_case(Call *c) {
  const AttrList *names = attribute_list(c, "branches");
  if (names->n_func == 0)
    fail(c->ctx, "expected at least one branch");
  Routine *branches = NEW_ARRAY(c->ctx, Routine, names->n_func);
  for (size_t i = 0; i < names->n_func; i++)
    branches[i] = frame_routine(c->frame, names->func[i]->name);
  Value index = input_value(c, 0);
  if (!problem_of(index))
    index.node = input_scalar(c, 0);
  c->outputs = run_case(c->frame, index, branches, (int)names->n_func, inputs_from(c, 1));
}

static void lower_to_bool(Call *c) { give_value(c, truth_of(c->frame, input_value(c, 0))); }

static void lower_switch(Call *c) {
  checked_value(c->frame, input_value(c, 1));
  if (!input_scalar(c, 1)->is_constant)
    refuse(c, "depends on data, and no Merge joins its sides");
  const Value dead = value_new(c->ctx, (Opaque){.kind = OPAQUE_DEAD});
  const int count = op_output_count(c->ctx, c->op, c->node);
  const int64_t index = element_as_int(constant(c, 1).dtype, constant(c, 1).data, 0);
  for (int side = 0; side < count; side++)
    give_value(c, side == (index >= 0 && index < count ? index : count - 1) ? c->inputs[0] : dead);
}

static void lower_merge(Call *c) {
  const Problem *problem = NULL;
  int taken = -1;
  for (int i = c->input_count - 1; i >= 0; i--) {
    problem = problem_join(c->ctx, problem_of(c->inputs[i]), problem);
    if (!value_is(c->inputs[i], OPAQUE_DEAD))
      taken = i;
  }
  give_value(c, problem ? problem_as_value(c->ctx, problem) : input_value(c, taken));
  give_value(c, problem ? c->outputs.items[0] : tensor_value(ir_int(c->b, DT_I32, taken)));
}

static void lower_stray(Call *c) { fail(c->ctx, "is not part of a well-formed loop"); }

#define ANY .takes_opaque = true
#define WHILE(name)                                                                                \
  OP(name, "input: *T -> output: *T", "cond, body, output_shapes=[], parallel_iterations=10",      \
     lower_while, ANY)
#define IF(name)                                                                                   \
  OP(name, "cond: Tcond, input: *Tin -> output: *Tout",                                            \
     "then_branch, else_branch, output_shapes=[]", lower_if, ANY)
#define CASE(name)                                                                                 \
  OP(name, "branch_index: int32, input: *Tin -> output: *Tout", "branches, output_shapes=[]",      \
     lower_case, ANY)
#define CALL(name)                                                                                 \
  OP(name, "args: *Tin -> output: *Tout", "f, config='', config_proto='', executor_type=''",       \
     lower_stray, ANY)
#define ENTER "frame_name, is_constant=false, parallel_iterations=10"

static const OpRow rows[] = {
    CALL("PartitionedCall"),
    CALL("StatefulPartitionedCall"),
    WHILE("While"),
    WHILE("StatelessWhile"),
    IF("If"),
    IF("StatelessIf"),
    CASE("Case"),
    CASE("StatelessCase"),
    OP("XlaWhile", "input: *T -> output: *T", "cond, body", lower_while, ANY),
    OP("XlaIf", "cond: Tcond, inputs: *Tin -> output: *Tout", "then_branch, else_branch", lower_if,
       ANY),
    OP("ToBool", "input: T -> output: bool", "", lower_to_bool),
    OP("Switch", "data: T, pred: bool -> output_false: T, output_true: T", "", lower_switch, ANY),
    OP("RefSwitch", "data: &T, pred: bool -> output_false: &T, output_true: &T", "", lower_switch,
       ANY),
    OP("_SwitchN", "data: T, output_index: int32 -> outputs: num_outs*T", "", lower_switch, ANY),
    OP("Merge", "inputs: N*T -> output: T, value_index: int32", "", lower_merge, ANY),
    OP("RefMerge", "inputs: &N*T -> output: &T, value_index: int32", "", lower_merge, ANY),
    OP("Enter", "data: T -> output: T", ENTER, lower_stray, ANY),
    OP("RefEnter", "data: &T -> output: &T", ENTER, lower_stray, ANY),
    OP("Exit", "data: T -> output: T", "", lower_stray, ANY),
    OP("RefExit", "data: &T -> output: &T", "", lower_stray, ANY),
    OP("NextIteration", "data: T -> output: T", "", lower_stray, ANY),
    OP("RefNextIteration", "data: &T -> output: &T", "", lower_stray, ANY),
    OP("LoopCond", "input: bool -> output: bool", "", lower_stray, ANY),
};

const OpFamily control_flow_ops = SIZED_FAMILY("Calls, loops and branches", rows);
