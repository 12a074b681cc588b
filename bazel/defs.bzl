"""TensorFlow's tf_library and saved_model_compile_aot, built on Ingot.

They take TensorFlow's arguments and make its targets. docs/install.md lists both.
"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":triples.bzl", "platform_triple")

_FREEZE_GRAPH = str(Label("//:freeze_graph"))
_SAVED_MODEL_CLI = str(Label("//:saved_model_cli"))
_TFCOMPILE = str(Label("//:tfcompile"))

def _path(label):
    return '"$(location {})"'.format(label)

def _word(text):
    """One shell word in a genrule's command, in which Bazel still expands $(VARIABLE)."""
    return "'" + str(text).replace("'", "'\\''") + "'"

def _quote(text):
    return _word(text).replace("$", "$$")

def _flags(**values):
    return "".join([" --{}={}".format(name, value) for name, value in values.items() if value])

def _present(*labels):
    return [label for label in labels if label]

def _program_sources(name, test, benchmark):
    """The generated programs' files, by the flag that asks for each."""
    wanted = {"test": test, "benchmark": benchmark}
    return {"out_" + kind: "{}_{}.c".format(name, kind) for kind in wanted if wanted[kind]}

def _output_flags(outputs):
    return _flags(**{flag: _path(file) for flag, file in outputs.items()})

def _targets(name, object, programs, deps = None, copts = None, **common):
    """The library, and the test and benchmark whose sources are in `programs`."""
    cc_library(name = name, srcs = [object], hdrs = [name + ".h"], deps = deps, **common)
    for kind, make in [("test", cc_test), ("benchmark", cc_binary)]:
        if "out_" + kind in programs:
            make(
                name = "{}_{}".format(name, kind),
                srcs = [programs["out_" + kind]],
                deps = [":" + name],
                copts = copts,
                **dict(common, testonly = common.get("testonly") or kind == "test")
            )

def _freeze(name, graph, config, checkpoint, saver, tfcompile_tool, **common):
    """Returns the frozen graph. `checkpoint` is a V1 file, or a target with a V2's files."""
    frozen = "freeze_{}.pb".format(name)
    native.genrule(
        name = "freeze_" + name,
        srcs = _present(graph, config, checkpoint, saver),
        outs = [frozen],
        tools = [_FREEZE_GRAPH, tfcompile_tool],
        cmd = "set -- $(locations {}) && ".format(checkpoint) +
              "fetches=$$({} --dump_fetch_nodes --config={}) && ".format(
                  _path(tfcompile_tool),
                  _path(config),
              ) +
              _path(_FREEZE_GRAPH) + _flags(
            input_graph = _path(graph),
            input_binary = "false" if graph.endswith(".pbtxt") else "true",
            input_checkpoint = '"$$1"',
            input_saver = saver and _path(saver),
            output_node_names = '"$$fetches"',
            output_graph = _path(frozen),
        ),
        **common
    )
    return frozen

def tf_library(
        name,
        graph,
        config,
        debug_info = None,
        freeze_checkpoint = None,
        freeze_saver = None,
        cpp_class = None,
        gen_test = True,
        gen_benchmark = True,
        gen_compiler_log = False,
        visibility = None,
        testonly = None,
        tfcompile_flags = None,
        tfcompile_tool = _TFCOMPILE,
        include_standard_runtime_deps = True,
        enable_xla_hlo_profiling = False,
        enable_tracemes = False,
        mlir_components = "None",
        deps = None,
        tags = [],
        copts = [],
        xla_flags = None):
    """Compiles a GraphDef into the cc_library `name`, with `name`_test and `name`_benchmark."""
    if not cpp_class:
        fail("tf_library needs cpp_class")
    if freeze_saver and not freeze_checkpoint:
        fail("freeze_saver needs freeze_checkpoint")
    common = {"visibility": visibility, "testonly": testonly, "tags": tags}
    if freeze_checkpoint:
        graph = _freeze(name, graph, config, freeze_checkpoint, freeze_saver, tfcompile_tool, **common)

    flags = tfcompile_flags or ""
    if type(flags) in ["list", "tuple"]:
        flags = " ".join([_word(flag) for flag in flags])
    has_triple = type(flags) == "string" and "--target_triple" in flags
    triple = "" if has_triple else " --target_triple=" + platform_triple()
    entry_point = "__xla_{}__{}".format(native.package_name(), name)
    programs = _program_sources(name, gen_test, gen_benchmark)
    outputs = dict(
        programs,
        out_header = name + ".h",
        out_function_object = name + "_tfcompile_function.o",
        out_metadata_object = name + "_tfcompile_metadata.o",
        out_session_module = name + ".ir",
    )
    log = name + ".log" if gen_compiler_log else None
    native.genrule(
        name = "gen_" + name,
        srcs = [graph, config],
        outs = outputs.values() + _present(log),
        tools = [tfcompile_tool],
        cmd = _path(tfcompile_tool) + _flags(
            graph = _path(graph),
            config = _path(config),
            cpp_class = _quote(cpp_class),
            entry_point = "".join([c if c.isalnum() else "_" for c in entry_point.elems()]),
        ) + _output_flags(outputs) + triple + " " + flags + (" 2>&1 | tee " + _path(log) if log else ""),
        **common
    )
    native.genrule(
        name = name + "_session_module",
        srcs = [outputs["out_session_module"]],
        outs = [name + "_session_module.pb"],
        cmd = 'cp "$<" "$@"',
        **common
    )
    _targets(name, outputs["out_function_object"], programs, deps, copts, **common)

def saved_model_compile_aot(
        name,
        directory,
        filegroups,
        cpp_class,
        checkpoint_path = None,
        tag_set = "serve",
        signature_def = "serving_default",
        variables_to_feed = "",
        target_triple = None,
        target_cpu = None,
        multithreading = False,
        force_without_xla_support_flag = True,
        tags = None,
        visibility = None):
    """Compiles a SavedModel into the cc_library `name`, with `name`_test and `name`_benchmark."""
    saved_model = directory + "/saved_model.pb"
    checkpoint = checkpoint_path and checkpoint_path + "/variables.index"
    programs = _program_sources(name, test = True, benchmark = True)
    native.genrule(
        name = name + "_gen",
        srcs = depset(filegroups + _present(saved_model, checkpoint)).to_list(),
        outs = [name + end for end in [".h", ".o", "_metadata.o", "_makefile.inc"]] + programs.values(),
        tools = [_SAVED_MODEL_CLI],
        cmd = _path(_SAVED_MODEL_CLI) + " aot_compile_cpu" + _flags(
            dir = '"$$(dirname {})"'.format(_path(saved_model)),
            checkpoint_path = checkpoint and '"$$(dirname {})/variables"'.format(_path(checkpoint)),
            output_prefix = '"$(RULEDIR)/{}"'.format(name),
            cpp_class = _quote(cpp_class),
            tag_set = _quote(tag_set),
            signature_def_key = _quote(signature_def),
            variables_to_feed = variables_to_feed and _quote(variables_to_feed),
            target_cpu = target_cpu and _quote(target_cpu),
            multithreading = _quote(multithreading),
        ) + _output_flags(programs) + " --target_triple=" + (target_triple or platform_triple()),
        tags = tags,
    )
    _targets(name, name + ".o", programs, tags = tags, visibility = visibility)
