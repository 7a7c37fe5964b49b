"""Measurements on generated inputs."""
