import java.io.*;
import java.util.*;
import weka.classifiers.Classifier;
import weka.core.*;

/** Reads "train, test, command" lines; writes one line of test probabilities for each. */
public class Oracle {
  static final Map<String, Instances> FILES = new HashMap<>();

  /** Returns a deep copy of the file's data, as a classifier may change them. */
  static Instances read(String path) throws Exception {
    if (!FILES.containsKey(path))
      FILES.put(path, new Instances(new BufferedReader(new FileReader(path))));
    Instances data = (Instances) new SerializedObject(FILES.get(path)).getObject();
    data.setClassIndex(data.numAttributes() - 1);
    return data;
  }

  public static void main(String[] args) throws Exception {
    try (Scanner jobs = new Scanner(System.in); PrintWriter out = new PrintWriter(args[0])) {
      while (jobs.hasNextLine()) {
        String[] job = jobs.nextLine().split("\t");
        String[] command = Utils.splitOptions(job[2]);
        Classifier model = Classifier.forName(command[0], Arrays.copyOfRange(command, 1, command.length));
        model.buildClassifier(read(job[0]));
        Instances test = read(job[1]);
        for (int i = 0; i < test.numInstances(); i++)
          for (double p : model.distributionForInstance(test.instance(i))) out.print(p + " ");
        out.println();
      }
    }
  }
}
