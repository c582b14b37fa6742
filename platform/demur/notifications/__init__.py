"""Telling people by mail, chat or webhook, at destinations that an administrator sets."""
