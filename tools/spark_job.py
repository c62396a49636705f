"""The command as a file for Spark: `spark-submit tools/spark_job.py COMMAND ... --spark submit`."""

from tfnodule.__main__ import main

if __name__ == "__main__":
    main()
