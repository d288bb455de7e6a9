"""Run a MUSE command on HTCondor workers, through dask-jobqueue. From a submit node:

    python deploy/htcondor.py --jobs 50 scan /data/frames --output results

The workers must have access to this Python environment, the working directory and the frames at the same paths.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from dask_jobqueue import HTCondorCluster

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--jobs", type=int, default=20, help="number of single-core workers")
parser.add_argument("--group", help="accounting group, if the pool requires one")
parser.add_argument("--interface", help="network interface on which workers connect to this machine")
parser.add_argument("command", nargs=argparse.REMAINDER, help="scan or evaluate, with its options")
arguments = parser.parse_args()

directives = {"max_retries": 3} | ({"accounting_group": arguments.group} if arguments.group else {})
with HTCondorCluster(
    cores=1,
    memory="2GB",
    disk="1GB",
    nanny=False,  # HTCondor restarts failed workers, and the nanny's malloc settings halve the throughput
    job_extra_directives=directives,
    job_script_prologue=["export OPENBLAS_NUM_THREADS=1"],
    # Dask executes any code sent to its ports, so every connection requires TLS keys generated for this run.
    security=True,
    shared_temp_directory=str(Path.cwd()),
    scheduler_options={"interface": arguments.interface, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
) as cluster:
    cluster.scale(jobs=arguments.jobs)
    keys = {
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": cluster.security.tls_ca_file,
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": cluster.security.tls_client_cert,
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": cluster.security.tls_client_key,
    }
    command = [Path(sys.executable).with_name("muse"), *arguments.command, "--scheduler", cluster.scheduler_address]
    status = subprocess.run(command, env=os.environ | keys).returncode
sys.exit(status)
