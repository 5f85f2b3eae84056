from e2e.conftest import clean_environment, dump_load

__all__ = ["clean_environment", "dump_load"]
