// ingot compile: a model to a header, C source and an object.
#include "cli/commands.h"

static const Option OPTIONS[] = {
    {"output", "PREFIX", "write PREFIX.h, PREFIX.c and PREFIX.o", .letter = 'o'},
    {"quiet", NULL, "print no summary", .letter = 'q'},
    {0},
};

static void run(Cli *cli) {
  const char *prefix = cli_value(cli, "output");
  (prefix && cli_switch(cli, "quiet") ? cli_check : cli_finish)(cli,
                                                                ingot_compile(cli->job, prefix));
}

const Command compile_command = {
    .name = "compile",
    .usage = "MODEL -o PREFIX [OPTIONS]",
    .summary = "Compile a model to a header, C source and an object",
    .examples = "ingot compile saved_model/ -o out/kws\n"
                "ingot compile frozen.pb --feed input=1x224x224x3 --fetch logits -o net\n"
                "ingot compile model.tflite --emit c --cpu portable -o firmware/model\n"
                "ingot compile saved_model/ --batch 1,8,64 --threads 4 -o ranker\n",
    .options = {OPTIONS},
    .groups = "compile model code place",
    .takes_model = true,
    .run = run,
};
