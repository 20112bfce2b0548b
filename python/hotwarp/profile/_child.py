"""The program that `nsight` has `hotwarp profile` run. It imports hotwarp only once it has its parent's sys.path."""

import os
import pickle
import sys

if __name__ == "__main__":
    folder = os.environ.get("HOTWARP_NSIGHT_JOB")
    if folder is None:
        sys.exit("Only hotwarp.nsight can run this script. To profile again, call it from your Python program.")
    with open(os.path.join(folder, "job"), "rb") as file:
        sys.path[:], sys.argv[:] = pickle.load(file)
        job = pickle.load(file)
    job.run()
