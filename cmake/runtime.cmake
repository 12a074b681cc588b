# Embeds runtime/*.h in the compiler.
embed_files(runtime_file emit/runtime_files.h runtime/*.h)
embed_files(custom_op_header emit/custom.h include/ingot/custom_op.h)
