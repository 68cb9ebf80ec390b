/* The subcommands, in the order of the help. COMMAND(x) is the cli_command named cli_command_x. */
// clang-format off
COMMAND(run)
COMMAND(top)
COMMAND(workers)

/* Looking at data, and storing it. */
COMMAND(check)
COMMAND(describe)
COMMAND(pack)
COMMAND(export)
COMMAND(show)
COMMAND(vocabulary)

#ifdef FEED_WITH_TRAINER
/* Training. */
COMMAND(train)
COMMAND(predict)
#endif

COMMAND(help)
