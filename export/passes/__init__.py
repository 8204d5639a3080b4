"""The passes that turn a source's graph into the stored one."""
