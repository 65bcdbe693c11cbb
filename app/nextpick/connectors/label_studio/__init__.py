"""Keeps a pool and a project of Label Studio Community in step, by polling both."""
