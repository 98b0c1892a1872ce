"""The observer inside a Java program, and beside a million files."""

import sys

from support.observed import runs_alike, written


def test_java(box):
    source = box.write("../Save.java", """
        import java.io.*;
        import java.nio.file.*;

        public class Save {
            public static void main(String[] args) throws Exception {
                try (var out = new FileOutputStream("stream")) { out.write(1); }
                Files.writeString(Path.of("draft"), "weights");
                Files.move(Path.of("draft"), Path.of("moved"), StandardCopyOption.ATOMIC_MOVE);
                Files.copy(Path.of("moved"), Path.of("copied"));
                System.out.println(new ProcessBuilder("touch", "child").start().waitFor());
            }
        }
    """)
    names = runs_alike(box, "java", str(source))
    assert set(written(box)) == names == {"stream", "moved", "copied", "child"}


def test_a_million_files_leave_a_small_record_with_the_saves_among_them(box):
    script = box.write("../script.py", """
        import os
        for folder in range(1000):
            os.makedirs(f"cache/{folder:03x}")
            for i in range(1000):
                name = f"cache/{folder:03x}/{i}.pt"
                os.close(os.open(name, os.O_WRONLY | os.O_CREAT))
                os.close(os.open(name, os.O_RDONLY))
                os.unlink(name)
            if folder % 100 == 0:
                open(f"model{folder}.pt", "w").write("weights")
    """)
    box.run("train", "gpu.count=0", "--", sys.executable, script, timeout=900)
    assert set(written(box)) == {f"model{n}.pt" for n in range(0, 1000, 100)}
    assert sum(path.stat().st_size for path in box.store.glob("runs/*/attempts/1/*/rank-*")) < 1e7
