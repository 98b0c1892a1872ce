"""The framework that the argument names trains a tiny model, and logs to TensorBoard under tb/."""

import sys


def pytorch():
    import torch
    from torch.utils.tensorboard import SummaryWriter
    for first, last in (0, 6), (4, 8):
        with SummaryWriter("tb", purge_step=first or None) as writer:
            for step in range(first, last):
                writer.add_scalar("train/loss", 1 / (step + last), step)
                writer.add_scalar("val/acc", step / (step + last), step, new_style=True)
                writer.add_scalar("lr", 0.1 / last, step, new_style=True, double_precision=True)
                writer.add_histogram("weights", torch.randn(9), step)
                writer.add_text("sample", "0.5", step)


def lightning():
    import lightning
    import torch
    from lightning.pytorch.callbacks import RichProgressBar
    from torch.utils.data import DataLoader

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch, index, name="train_loss"):
            loss = torch.nn.functional.mse_loss(self.layer(batch), batch.sum(1, keepdim=True))
            self.log(name, loss, prog_bar=True)
            return loss

        def validation_step(self, batch, index):
            self.training_step(batch, index, "val_loss")

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.05)

    data = DataLoader(torch.randn(64, 4), batch_size=16)
    lightning.Trainer(max_epochs=3, accelerator="cpu", default_root_dir="tb", log_every_n_steps=1,
                      callbacks=[RichProgressBar()]).fit(Model(), data, data)


def keras():
    import keras
    import numpy
    x = numpy.random.randn(64, 4).astype("float32")
    y = x.sum(1, keepdims=True)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.05), "mse", metrics=["mae"])
    model.fit(x, y, batch_size=16, epochs=3, validation_data=(-x, -y), verbose=2,
              callbacks=[keras.callbacks.TensorBoard("tb", histogram_freq=1)])


def transformers():
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments
    model = GPT2LMHeadModel(GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=1,
                                       bos_token_id=0, eos_token_id=0))
    data = [{"input_ids": ids, "labels": ids} for ids in torch.randint(32, (32, 8))]
    arguments = TrainingArguments(
        "tb", num_train_epochs=3, per_device_train_batch_size=8, learning_rate=0.01, use_cpu=True,
        logging_steps=2, eval_strategy="epoch", save_strategy="no", report_to=["tensorboard"])
    Trainer(model, arguments, train_dataset=data, eval_dataset=data).train()


globals()[sys.argv[1]]()
