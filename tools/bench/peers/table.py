"""Seconds and test accuracy of scikit-learn's MLP on a table. Prints one JSON line.

The time includes reading and preparing the table. The network and its batches are the defaults.
"""

import argparse
import json
import time

import pandas
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    start = time.perf_counter()
    train, test = pandas.read_csv(args.train), pandas.read_csv(args.test)
    columns = make_column_transformer(
        (make_pipeline(StandardScaler(), SimpleImputer()), ["age", "income", "debt"]),
        (OneHotEncoder(sparse_output=False), ["region", "plan"]),
    )
    network = MLPClassifier(max_iter=args.epochs, random_state=args.seed)
    accuracy = make_pipeline(columns, network).fit(train, train.stays).score(test, test.stays)
    print(json.dumps({"seconds": time.perf_counter() - start, "test_accuracy": accuracy}))


if __name__ == "__main__":
    main()
